module
public import Hone

/-! Compares the device with the model, bit for bit. -/

public section
open Hone

def check (name : String) (holds : Bool) : IO Unit :=
  unless holds do throw (.userError s!"failed: {name}")

def same [e : Element α] (name : String) (device : DeviceArray α) (model : Array α) : IO Unit := do
  let (got, wanted) := (device.toArray.map e.ty.toBits, model.map e.ty.toBits)
  check s!"{name}: {device.size} elements, not {model.size}" (got.size == wanted.size && device.size == model.size)
  if let some i := (got.zip wanted).findIdx? fun (a, b) => a != b then
    check s!"{name}: element {i} has the bits {got[i]!}, not {wanted[i]!}" false

def sameScalar [e : Element α] (name : String) (device : DeviceScalar α) (model : α) : IO Unit :=
  let (got, wanted) := (e.ty.toBits device.get, e.ty.toBits model)
  check s!"{name}: the bits are {got}, not {wanted}" (got == wanted)

def refused (cause : String) (action : IO α) : IO Unit := do
  let .error error ← action.toBaseIO | check s!"an error about {cause}" false
  check s!"{error} is about {cause}" ((toString error).contains cause)

/-- Numbers of both signs and many sizes, whose sums depend on the grouping. -/
def ordinary (size salt : Nat) : Array Float :=
  Array.ofFn (n := size) fun i => ((hash (i.val, salt) % 2000003).toFloat - 1e6) / (1 + (i.val % 97) ^ 2).toFloat

def awkward : Array Float :=
  #[0, -0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 0.49999997, -0.49999999999999994, 1e-42, -1e-320, 3e38, 1e300, 5e9, 2e19,
    1 / 0, -1 / 0, 0 / 0] ++ ordinary 300 1
