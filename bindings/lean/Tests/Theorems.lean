module
import Hone

/-! What is checked as this file is built: theorems, axioms and the tactic's errors. -/

open Hone DeviceArray

def ramp (xs : DeviceArray Float32) (a : Float32) := xs.mapFinIdx fun i x _ => a * x + i.toFloat32

theorem data_ramp : (ramp xs a).data = xs.data.mapFinIdx fun i x _ => a * x + i.toFloat32 := by simp [ramp]
example : (ramp xs a).size = xs.size := by simp [ramp]
example (xs : DeviceArray Float) (h : i < xs.size) : (xs.map (· + 1))[i]'(by simpa) = xs[i] + 1 := by simp
example (xs : DeviceArray Float) : (scal 2 xs).data = xs.data.map (2 * ·) := by simp

/-- info: '_private.Tests.Theorems.0.data_ramp' depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs in #print axioms data_ramp

/-- info: 'Hone.DeviceArray.get_nrm2' depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs in #print axioms get_nrm2

/--
error: Hone cannot compile this term to a kernel:
  x.cbrt
-/
#guard_msgs (substring := true) in
example (xs : DeviceArray Float) := xs.map fun x => 1 + x.cbrt

def triangle : Nat → Nat
  | 0 => 0
  | n + 1 => triangle n + n

/--
error: Hone cannot compile this term to a kernel:
  triangle i
-/
#guard_msgs (substring := true) in
example (xs : DeviceArray Float) := xs.mapFinIdx fun i _ _ => (triangle i).toFloat

/--
error: Hone cannot compile this term to a kernel:
  f x
-/
#guard_msgs (substring := true) in
example (xs : DeviceArray Float) (f : Float → Float) := xs.map fun x => f x * 2
