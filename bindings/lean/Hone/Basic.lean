module
public import Hone.Element
public import Hone.Foreign

/-!
The types of device arrays and scalars, and their models.

Each `implemented_by` is a claim that the library computes the definition's body. They are what is trusted.
-/

public section
namespace Hone
open Internal

/--
A type that is isomorphic to `model`, and of which the compiler knows nothing. A structure would not do: the compiler
would use its field's representation, whatever its constructor and projection are implemented by.
-/
structure Internal.Mirror (model : Type) : Type 1 where
  type : Type
  read : type → model
  make : model → type
  read_make : ∀ x, read (make x) = x
  make_read : ∀ x, make (read x) = x

private noncomputable opaque mirror (model : Type) : Mirror model := ⟨model, id, id, fun _ => rfl, fun _ => rfl⟩

/-- An array on the device, whose model is `Array α`. -/
def DeviceArray (α : Type) : Type := (mirror (Array α)).type

/-- A number on the device, which may not have been computed yet. Its model is `α`. -/
def DeviceScalar (α : Type) : Type := (mirror α).type

abbrev DeviceFloat32Array := DeviceArray Float32
abbrev DeviceFloatArray := DeviceArray Float

variable {α : Type}

namespace Internal

@[inline] unsafe def raw (xs : DeviceArray α) : Value := unsafeCast xs
@[inline] unsafe def cooked (value : Value) : DeviceArray α := unsafeCast value
@[never_extract] unsafe def item [e : Element α] (x : α) : Value := .scalar e.ty.code (e.ty.toBits x)

@[never_extract] unsafe def ofValue [Element α] (x : α) : DeviceScalar α := unsafeCast (item x)
unsafe def value [e : Element α] (s : DeviceScalar α) : α := e.ofBits (Value.bits (unsafeCast s))
@[never_extract] unsafe def ofArray [e : Element α] (xs : Array α) : DeviceArray α := cooked (.ofArray e.ty.code (unsafeCast xs))
unsafe def data [Element α] (xs : DeviceArray α) : Array α := unsafeCast (raw xs).toArray

end Internal

namespace DeviceScalar

@[implemented_by Internal.ofValue, never_extract]
def ofValue [Element α] (x : α) : DeviceScalar α := (mirror α).make x

/-- Waits for the number. Inside a kernel's lambda, it stays on the device instead. -/
@[implemented_by Internal.value]
def get [Element α] (s : DeviceScalar α) : α := (mirror α).read s

@[simp] theorem get_ofValue [Element α] (x : α) : (ofValue x).get = x := (mirror α).read_make x
@[simp] theorem ofValue_get [Element α] (s : DeviceScalar α) : ofValue s.get = s := (mirror α).make_read s

end DeviceScalar

namespace DeviceArray

@[implemented_by Internal.ofArray, never_extract]
def ofArray [Element α] (xs : Array α) : DeviceArray α := (mirror _).make xs

/-- The model. Running it waits for the array and downloads it. -/
@[implemented_by Internal.data]
def data [Element α] (xs : DeviceArray α) : Array α := (mirror _).read xs

abbrev toArray [Element α] (xs : DeviceArray α) : Array α := xs.data

@[simp] theorem data_ofArray [Element α] (xs : Array α) : (ofArray xs).data = xs := (mirror _).read_make xs
@[simp] theorem ofArray_data [Element α] (xs : DeviceArray α) : ofArray xs.data = xs := (mirror _).make_read xs

@[ext] theorem ext [Element α] {xs ys : DeviceArray α} (same : xs.data = ys.data) : xs = ys := by
  rw [← ofArray_data xs, same, ofArray_data]

end DeviceArray
end Hone
