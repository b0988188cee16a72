module
public import Hone.Basic

/-! The operations on device arrays that need no kernel expression. -/

public section
namespace Hone
open Internal

variable {α : Type} [e : Element α]

/-- Adds neighbours. An odd last number stays as it is. -/
@[expose] def addPairs (xs : Array α) : Array α :=
  Array.ofFn (n := (xs.size + 1) / 2) fun i =>
    if h : 2 * i.val + 1 < xs.size then Element.add xs[2 * i.val] xs[2 * i.val + 1] else xs[2 * i.val]'(by omega)

/-- The sum in the grouping that every device uses: a tree of neighbours. -/
@[expose] def treeSum (xs : Array α) : α :=
  if xs.size ≤ 1 then xs.getD 0 Element.zero else treeSum (addPairs xs)
termination_by xs.size
decreasing_by simp only [addPairs, Array.size_ofFn]; omega

namespace Internal

unsafe def size [Element α] (xs : DeviceArray α) : Nat := (raw xs).size.toNat

/-- A capacity is only a hint, which must not fail however large it is. -/
def greatestReserve : Nat := 2 ^ 28

@[never_extract] unsafe def emptyWithCapacity (capacity : Nat) : DeviceArray α :=
  cooked ((raw (ofArray (α := α) #[])).reserve (min capacity greatestReserve).toUInt64)

unsafe def push (xs : DeviceArray α) (x : α) : DeviceArray α := cooked ((raw xs).push (item x))

unsafe def get! (xs : DeviceArray α) (i : Nat) : α :=
  if i < (raw xs).size.toNat then e.ofBits ((raw xs).get i.toUInt64).bits else Element.zero

unsafe def set! (xs : DeviceArray α) (i : Nat) (x : α) : DeviceArray α :=
  if i < (raw xs).size.toNat then cooked ((raw xs).set i.toUInt64 (item x)) else xs

unsafe def slice [Element α] (xs : DeviceArray α) (start stop : Nat) : DeviceArray α :=
  let size := (raw xs).size.toNat
  let stop := min stop size
  if start == 0 && stop == size then xs else cooked ((raw xs).slice (min start stop).toUInt64 stop.toUInt64)

unsafe def copy [Element α] (xs : DeviceArray α) : DeviceArray α := cooked (raw xs).copy

unsafe def beq [Element α] (xs ys : DeviceArray α) : Bool := ((raw xs).equal (raw ys)).bits != 0

unsafe def sum [Element α] (xs : DeviceArray α) : DeviceScalar α := unsafeCast (Value.call "x => sum(x)" #[raw xs])

@[never_extract] unsafe def ofFloatArray (xs : FloatArray) : DeviceArray Float := cooked (.ofFloatArray xs)

unsafe def toFloatArray (xs : DeviceArray Float) : FloatArray := (raw xs).toFloatArray

end Internal

namespace DeviceArray

@[expose, implicit_reducible, implemented_by Internal.size]
def size (xs : DeviceArray α) : Nat := xs.data.size

def isEmpty (xs : DeviceArray α) : Bool := xs.size == 0

@[implemented_by Internal.emptyWithCapacity, never_extract]
def emptyWithCapacity (capacity : Nat) : DeviceArray α := ofArray (.emptyWithCapacity capacity)

-- Specialised, it would be a constant, and open the default device before `main` could name one.
@[never_extract, nospecialize, noinline] def empty : DeviceArray α := ofArray #[]

instance : EmptyCollection (DeviceArray α) := ⟨empty⟩
instance : Inhabited (DeviceArray α) := ⟨empty⟩

@[implemented_by Internal.push]
def push (xs : DeviceArray α) (x : α) : DeviceArray α := ofArray (xs.data.push x)

/-- Waits for one element. It is 0 out of range. -/
@[implemented_by Internal.get!]
def get! (xs : DeviceArray α) (i : Nat) : α := xs.data.getD i Element.zero

@[expose] def get (xs : DeviceArray α) (i : Nat) (_ : i < xs.size := by get_elem_tactic) : α := xs.get! i

instance : GetElem? (DeviceArray α) Nat α (fun xs i => i < xs.size) where
  getElem xs i h := xs.get i h
  getElem? xs i := if i < xs.size then some (xs.get! i) else none
  getElem! xs i := xs.get! i

/-- Changes nothing out of range. -/
@[implemented_by Internal.set!]
def set! (xs : DeviceArray α) (i : Nat) (x : α) : DeviceArray α := ofArray (xs.data.setIfInBounds i x)

def set (xs : DeviceArray α) (i : Nat) (x : α) (_ : i < xs.size := by get_elem_tactic) : DeviceArray α := xs.set! i x

/-- Runs `f` on the host. -/
def modify (xs : DeviceArray α) (i : Nat) (f : α → α) : DeviceArray α := xs.set! i (f (xs.get! i))

/-- The elements from `start` up to but without `stop`, as far as there are any. -/
@[implemented_by Internal.slice]
def slice (xs : DeviceArray α) (start stop : Nat) : DeviceArray α := ofArray (xs.data.extract start stop)

/-- The same array in memory of its own. -/
@[implemented_by Internal.copy]
def copy (xs : DeviceArray α) : DeviceArray α := ofArray xs.data

@[implemented_by Internal.beq]
def beq (xs ys : DeviceArray α) : Bool := xs.data.isEqv ys.data Element.beq

instance : BEq (DeviceArray α) := ⟨beq⟩
instance [Repr α] : Repr (DeviceArray α) := ⟨fun xs => reprPrec xs.data⟩
instance [ToString α] : ToString (DeviceArray α) := ⟨fun xs => toString xs.data⟩

@[implemented_by Internal.sum]
def sum (xs : DeviceArray α) : DeviceScalar α := .ofValue (treeSum xs.data)

@[implemented_by Internal.ofFloatArray, never_extract]
def ofFloatArray (xs : FloatArray) : DeviceArray Float := ofArray xs.data

@[implemented_by Internal.toFloatArray]
def toFloatArray (xs : DeviceArray Float) : FloatArray := ⟨xs.data⟩

variable (xs ys : DeviceArray α) (i : Nat) (x : α)

@[simp] theorem size_data : xs.data.size = xs.size := rfl
@[simp] theorem size_ofArray (xs : Array α) : (ofArray xs).size = xs.size := congrArg Array.size (data_ofArray xs)
@[simp] theorem isEmpty_eq : xs.isEmpty = (xs.size == 0) := (rfl)
@[simp] theorem data_empty : (empty : DeviceArray α).data = #[] := data_ofArray _
@[simp] theorem data_emptyWithCapacity : (emptyWithCapacity i : DeviceArray α).data = #[] := data_ofArray _
@[simp] theorem data_push : (xs.push x).data = xs.data.push x := data_ofArray _
@[simp] theorem data_set! : (xs.set! i x).data = xs.data.setIfInBounds i x := data_ofArray _
@[simp] theorem set_eq (h : i < xs.size) : xs.set i x h = xs.set! i x := (rfl)
@[simp] theorem data_slice (stop : Nat) : (xs.slice i stop).data = xs.data.extract i stop := data_ofArray _
@[simp] theorem copy_eq : xs.copy = xs := ofArray_data xs
@[simp] theorem get_sum : xs.sum.get = treeSum xs.data := DeviceScalar.get_ofValue _
@[simp] theorem data_ofFloatArray (xs : FloatArray) : (ofFloatArray xs).data = xs.data := data_ofArray _
@[simp] theorem data_toFloatArray (xs : DeviceArray Float) : xs.toFloatArray.data = xs.data := (rfl)
theorem beq_eq : (xs == ys) = xs.data.isEqv ys.data Element.beq := (rfl)
theorem get!_eq : xs.get! i = xs.data.getD i Element.zero := (rfl)

@[simp] theorem size_push : (xs.push x).size = xs.size + 1 := by simp [push]
@[simp] theorem size_set! : (xs.set! i x).size = xs.size := by simp [set!]
@[simp] theorem size_modify (f : α → α) : (xs.modify i f).size = xs.size := size_set! ..
@[simp] theorem size_slice (stop : Nat) : (xs.slice i stop).size = min stop xs.size - i := by simp [slice]

@[simp] theorem getElem_data (h : i < xs.data.size) : xs.data[i] = xs[i]'h :=
  Array.getElem_eq_getD Element.zero

theorem get!_of_lt (h : i < xs.size) : xs.get! i = xs[i] := rfl

@[simp] theorem data_modify (f : α → α) : (xs.modify i f).data = xs.data.modify i f := by
  refine Array.ext (by simp) fun j _ _ => ?_
  simp only [modify, data_set!, Array.getElem_modify]
  rw [Array.getElem_setIfInBounds (by simp_all)]
  split
  · subst_vars; simp only [getElem_data]; rfl
  · rfl

end DeviceArray
end Hone
