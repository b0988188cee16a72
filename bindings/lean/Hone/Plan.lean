module
public import Hone.Context

/-! Real-time plans: Hone functions that are prepared once, and then run without allocating. -/

public section
namespace Hone

/-- A scalar or an array for a plan. `c/plan.c` reads the fields. -/
structure Argument where
  private mk ::
  private bytes : ByteArray
  private dtype : Nat
  private rank : Nat

namespace Argument

private def pushBits (width : Nat) (bytes : ByteArray) (bits : UInt64) : ByteArray :=
  width.fold (fun i _ bytes => bytes.push (bits >>> (8 * i).toUInt64).toUInt8) bytes

def i64 (x : Int64) : Argument := ⟨pushBits 8 .empty x.toUInt64, 4, 0⟩
def u32 (x : UInt32) : Argument := ⟨pushBits 4 .empty x.toUInt64, 7, 0⟩
def f32 (x : Float32) : Argument := ⟨pushBits 4 .empty x.toBits.toUInt64, 9, 0⟩
def f64 (x : Float) : Argument := ⟨pushBits 8 .empty x.toBits, 10, 0⟩
def f32s (xs : Array Float32) : Argument := ⟨xs.foldl (pushBits 4 · ·.toBits.toUInt64) .empty, 9, 1⟩
def f64s (xs : Array Float) : Argument := ⟨xs.foldl (pushBits 8 · ·.toBits) .empty, 10, 1⟩

end Argument

private opaque handleType : NonemptyType.{0}
private def Handle : Type := handleType.type

@[extern "hone_lean_plan_prepare"]
private opaque prepareHandle (device source function start : @& String) (startArguments inputs : @& Array Argument) :
    IO Handle

@[extern "hone_lean_plan_run"] private opaque runHandle (handle : @& Handle) (block : ByteArray) : IO ByteArray
@[extern "hone_lean_plan_set"] private opaque setHandle (handle : @& Handle) (input : UInt32) (bytes : @& ByteArray) : IO Unit
@[extern "hone_lean_plan_reset"] private opaque resetHandle (handle : @& Handle) : IO Unit

structure Plan where
  private mk ::
  private handle : Handle
  private inputs : Array Argument

namespace Plan

/--
Prepares `function`, a `(state, inputs…) -> (state, outputs…)` of the Hone `source`. The first state is the function
`start` of `startArguments`, and `inputs` are the first settings. The default device is that of the arrays.
-/
def prepare (source function start : String) (startArguments inputs : Array Argument := #[])
    (device : Option String := none) : IO Plan := do
  let device ← device.getDM (openDefault *> Hone.device)
  return ⟨← prepareHandle device source function start startArguments inputs, inputs⟩

/--
Runs the function once, and gives its outputs, each from a multiple of 8 bytes. They are written into `block` if that is
the previous result and nothing else holds it.
-/
def run (plan : Plan) (block : ByteArray := .empty) : IO ByteArray := runHandle plan.handle block

/-- Changes an input's setting, also while another thread is running the plan. -/
def set (plan : Plan) (input : Nat) (value : Argument) : IO Unit := do
  let some first := plan.inputs[input]? | throw (.userError s!"the plan has no input {input}")
  if first.dtype != value.dtype || first.rank != value.rank then
    throw (.userError s!"the plan's input {input} has another type")
  setHandle plan.handle input.toUInt32 value.bytes

/-- Goes back to the first state, as is needed after a run-time error. -/
def reset (plan : Plan) : IO Unit := resetHandle plan.handle

private def bitsAt (block : ByteArray) (width i : Nat) : UInt64 :=
  width.fold (fun k _ bits => bits ||| (block.get! (width * i + k)).toUInt64 <<< (8 * k).toUInt64) 0

/-- Number `i` of a block of `f32`. -/
def f32At (block : ByteArray) (i : Nat) : Float32 := .ofBits (bitsAt block 4 i).toUInt32
/-- Number `i` of a block of `f64`. -/
def f64At (block : ByteArray) (i : Nat) : Float := .ofBits (bitsAt block 8 i)

end Plan
end Hone
