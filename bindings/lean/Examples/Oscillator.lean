module
import Hone

/-! A wavetable oscillator, as arrays in a structure and as a real-time plan. Neither copies to render a block. -/

open Hone DeviceArray

structure Oscillator where
  table : DeviceArray Float32
  block : DeviceArray Float32
  /-- A fraction of a turn in 32 bits, which wraps by itself. -/
  phase : UInt32

def blockSize : Nat := 256

def Oscillator.new (size : Nat) : Oscillator where
  table := (ofArray (.replicate 2048 (0 : Float32))).mapFinIdx fun i _ _ => (i.toFloat32 * (6.2831853 / 2048)).sin
  block := ofArray (.replicate size 0)
  phase := 0

def Oscillator.render (step : UInt32) : Oscillator → Oscillator
  | { table, block, phase } =>
    { table, phase := phase + block.size.toUInt32 * step
      block := block.mapFinIdx fun i _ _ => table[((phase + i.toUInt32 * step) >>> 21).toNat]! }

theorem Oscillator.size_render (o : Oscillator) : (o.render step).block.size = o.block.size := by simp [render]

def source : String := s!"
struct Oscillator \{ table: f32[_], phase: u32 }
fn start(table: f32[2048]) -> Oscillator \{ return Oscillator(table, 0); }
fn render(o: Oscillator, step: u32) -> (Oscillator, f32[{blockSize}]) \{
  let block = tabulate({blockSize}, i => o.table[(o.phase + u32(i) * step) >> 21]);
  return (Oscillator(o.table, o.phase + {blockSize} * step), block);
}"

public def main : IO Unit := do
  openDefault
  let step := (440 / 48000 * 4294967296 : Float).toUInt32
  let oscillator ← IO.mkRef (Oscillator.new blockSize)
  let plan ← Plan.prepare source "render" "start" #[.f32s (← oscillator.get).table.toArray] #[.u32 step]
  let mut block := ByteArray.empty
  for _ in 0...200 do
    oscillator.modify (·.render step)
    block ← plan.run block
    let samples := (← oscillator.get).block.toArray
    unless samples == .ofFn (n := blockSize) (Plan.f32At block ·) do throw (.userError "the two oscillators differ")
  IO.println s!"200 blocks of {blockSize} samples on {← device}, with {(← stats).copies} copies"
