module
public import Hone.Render
public import Hone.Tactic

/-! Maps of kernel expressions and of lambdas, and their theorems. -/

public section
namespace Hone
open Internal

variable {α β γ : Type} [Element α] [Element β] [Element γ]

/-- Computes a number on the device, without waiting for it. -/
@[implemented_by Internal.eval, never_extract]
def DeviceScalar.eval (e : KernelExpr Unit α) : DeviceScalar α := .ofValue (e.denote ())

@[simp] theorem DeviceScalar.get_eval (e : KernelExpr Unit α) : (eval e).get = e.denote () := get_ofValue _

namespace DeviceArray

/-- The expression's variables are the element and its index. -/
@[implemented_by Internal.mapExpr]
def mapExpr (xs : DeviceArray α) (e : KernelExpr (α × Nat × Unit) β) : DeviceArray β :=
  ofArray (xs.data.mapIdx fun i x => e.denote (x, i, ()))

/-- The variables are the elements of `ys` and of `xs`, and their index. The result has the shorter length. -/
@[implemented_by Internal.zipExpr]
def zipExpr (xs : DeviceArray α) (ys : DeviceArray β) (e : KernelExpr (β × α × Nat × Unit) γ) : DeviceArray γ :=
  ofArray ((xs.data.zip ys.data).mapIdx fun i (x, y) => e.denote (y, x, i, ()))

/-! These are inlined so that `f` is never made: it could hold `xs`, and so prevent an update in place. -/

@[expose, macro_inline] def map (xs : DeviceArray α) (f : α → β)
    (kernel : { e : KernelExpr (α × Nat × Unit) β // ∀ i x, e.denote (x, i, ()) = f x } := by hone_kernel) :
    DeviceArray β :=
  xs.mapExpr kernel.val

@[expose, macro_inline] def mapFinIdx (xs : DeviceArray α) (f : (i : Nat) → α → i < xs.size → β)
    (kernel : { e : KernelExpr (α × Nat × Unit) β // ∀ i x h, e.denote (x, i, ()) = f i x h } := by hone_kernel) :
    DeviceArray β :=
  xs.mapExpr kernel.val

@[expose, macro_inline] def zipWith (f : α → β → γ) (xs : DeviceArray α) (ys : DeviceArray β)
    (kernel : { e : KernelExpr (β × α × Nat × Unit) γ // ∀ i x y, e.denote (y, x, i, ()) = f x y } := by hone_kernel) :
    DeviceArray γ :=
  xs.zipExpr ys kernel.val

/--
Maps an expression in the device's own language (C, CUDA or OpenCL C). It sees the element `x`, its index `i`, the size
`n`, and the context arrays `ctx0`, `ctx1`, … with their sizes `ctx0_size`, …. Nothing checks its accesses.
-/
unsafe def mapInContextUnsafe (xs : DeviceArray α) (context : Array (DeviceArray α)) (expression : String) :
    DeviceArray α :=
  let names := (Array.range context.size).flatMap fun i => #[s!"ctx{i}", s!"ctx{i}_size"]
  let values := context.flatMap fun ys => #[raw ys, .scalar Ty.u64.code ys.size.toUInt64]
  cooked (.unsafeMap expression (raw xs) names values)

unsafe def mapUnsafe (xs : DeviceArray α) (expression : String) : DeviceArray α := xs.mapInContextUnsafe #[] expression

variable (xs : DeviceArray α) (ys : DeviceArray β)

theorem data_mapExpr (e : KernelExpr _ β) : (xs.mapExpr e).data = xs.data.mapIdx fun i x => e.denote (x, i, ()) :=
  data_ofArray _

theorem data_zipExpr (e : KernelExpr _ γ) :
    (xs.zipExpr ys e).data = (xs.data.zip ys.data).mapIdx fun i (x, y) => e.denote (y, x, i, ()) :=
  data_ofArray _

@[simp] theorem size_mapExpr (e : KernelExpr _ β) : (xs.mapExpr e).size = xs.size := by simp [mapExpr]

@[simp] theorem size_zipExpr (e : KernelExpr _ γ) : (xs.zipExpr ys e).size = min xs.size ys.size := by simp [zipExpr]

@[simp] theorem getElem_mapExpr (e : KernelExpr _ β) (i : Nat) (h : i < (xs.mapExpr e).size) :
    (xs.mapExpr e)[i] = e.denote (xs[i]'(by simpa using h), i, ()) := by
  rw [← getElem_data _ _ h]
  simp only [data_mapExpr, Array.getElem_mapIdx]
  rw [getElem_data]

@[simp] theorem getElem_zipExpr (e : KernelExpr _ γ) (i : Nat) (h : i < (xs.zipExpr ys e).size) :
    (xs.zipExpr ys e)[i] = e.denote (ys[i]'(by simp at h; omega), xs[i]'(by simp at h; omega), i, ()) := by
  rw [← getElem_data _ _ h]
  simp only [data_zipExpr, Array.getElem_mapIdx, Array.getElem_zip]
  rw [getElem_data, getElem_data]

@[simp] theorem size_map (f : α → β) (kernel) : (xs.map f kernel).size = xs.size := size_mapExpr ..

@[simp] theorem size_mapFinIdx (f : (i : Nat) → α → i < xs.size → β) (kernel) :
    (xs.mapFinIdx f kernel).size = xs.size := size_mapExpr ..

@[simp] theorem size_zipWith (f : α → β → γ) (kernel) : (zipWith f xs ys kernel).size = min xs.size ys.size :=
  size_zipExpr ..

@[simp] theorem getElem_map (f : α → β) (kernel) (i : Nat) (h : i < (xs.map f kernel).size) :
    (xs.map f kernel)[i] = f (xs[i]'(by simpa using h)) :=
  (getElem_mapExpr xs _ i h).trans (kernel.property ..)

@[simp] theorem getElem_mapFinIdx (f : (i : Nat) → α → i < xs.size → β) (kernel) (i : Nat)
    (h : i < (xs.mapFinIdx f kernel).size) :
    (xs.mapFinIdx f kernel)[i] = f i (xs[i]'(by simpa using h)) (by simpa using h) :=
  (getElem_mapExpr xs _ i h).trans (kernel.property ..)

@[simp] theorem getElem_zipWith (f : α → β → γ) (kernel) (i : Nat) (h : i < (zipWith f xs ys kernel).size) :
    (zipWith f xs ys kernel)[i] = f (xs[i]'(by simp at h; omega)) (ys[i]'(by simp at h; omega)) :=
  (getElem_zipExpr xs ys _ i h).trans (kernel.property ..)

@[simp] theorem data_map (f : α → β) (kernel) : (xs.map f kernel).data = xs.data.map f := by
  refine Array.ext (by simp) fun i _ _ => ?_
  rw [getElem_data, getElem_map, Array.getElem_map, getElem_data]

@[simp] theorem data_mapFinIdx (f : (i : Nat) → α → i < xs.size → β) (kernel) :
    (xs.mapFinIdx f kernel).data = xs.data.mapFinIdx f := by
  refine Array.ext ((size_mapFinIdx ..).trans Array.size_mapFinIdx.symm) fun i _ h => ?_
  rw [getElem_data, getElem_mapFinIdx, ← getElem_data]
  exact (Array.getElem_mapFinIdx h).symm

@[simp] theorem data_zipWith (f : α → β → γ) (kernel) :
    (zipWith f xs ys kernel).data = Array.zipWith f xs.data ys.data := by
  refine Array.ext (by simp) fun i _ _ => ?_
  rw [getElem_data, getElem_zipWith, Array.getElem_zipWith, getElem_data, getElem_data]

end DeviceArray
end Hone
