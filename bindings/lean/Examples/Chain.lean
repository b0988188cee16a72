module
public import Hone

open Hone DeviceArray

/-- Nineteen operations, which Hone runs as one kernel. -/
public def chain (a b : DeviceArray Float32) : DeviceArray Float32 :=
  let x := Nat.repeat (scal 0.5) 8 a
  let x := x.mapFinIdx fun i v _ => v * i.toFloat32 + v
  let x := x.mapFinIdx fun i v _ => v * 1.0001 + (i &&& 7).toFloat32
  axpy 0.25 x (Nat.repeat (· + x) 8 b)

public def sampleInput (size salt : Nat) : Array Float32 :=
  Array.ofFn (n := size) fun i => ((i.val + salt) % 1024).toUInt32.toFloat32 / 1024
