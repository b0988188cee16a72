module
import Examples.Chain

/-! Times the conversions and `chain` for 6.5 million elements. -/

open Hone DeviceArray

/-- Prints the first and the median time, until the device is idle, and gives the last result. -/
@[noinline] def timed (name : String) (work : Unit → α) : IO α := do
  let mut times := #[]
  let mut launches := 0
  for _ in 0...7 do
    let before := (← stats).launches
    let start ← IO.monoNanosNow
    let held ← IO.mkRef (← IO.lazyPure work)
    sync
    times := times.push (((← IO.monoNanosNow) - start).toFloat / 1e6)
    launches := (← stats).launches - before
    discard held.get
  IO.println s!"{name}: median {(times.qsort (· < ·))[3]!} ms, first {times[0]!} ms, {launches} kernels"
  IO.lazyPure work

public def main : IO Unit := do
  openDefault
  IO.println (← device)
  let host ← IO.lazyPure fun _ => sampleInput 6500000 0
  -- The map makes the device take the elements, which may otherwise wait on the host.
  let a ← timed "ofArray and a map" fun _ => (ofArray host).map (· + 1)
  let b ← timed "map" fun _ => a.map (· * 2)
  let result ← timed "chain" fun _ => chain a b
  discard <| timed "toArray" fun _ => result.toArray
