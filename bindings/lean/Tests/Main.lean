module
import Examples.Chain
import Tests.Lambdas
import Tests.Theorems

/-! `tests [DEVICE]` runs every operation against its model. -/

open Hone DeviceArray Element

def elements [Element α] (host : Array α) (x : α) : IO Unit := do
  let xs := ofArray host
  same "empty" (empty : DeviceArray α) #[]
  for capacity in [0, 10, 1000] do
    same "push" (host.foldl push (emptyWithCapacity capacity)) host
  for i in [0, 3, host.size - 1, host.size, 2 ^ 64] do
    same "set!" (xs.set! i x) (host.setIfInBounds i x)
    same "modify" (xs.modify i (mul x)) (host.modify i (mul x))
    sameScalar "getScalar" (xs.getScalar i) (host.getD i zero)
    sameScalar "get!" (.ofValue (xs.get! i)) (host.getD i zero)
    for stop in [0, 5, 2 ^ 64 + 1] do
      same "slice" (xs.slice i stop) (host.extract i stop)
  same "a shared push" (xs.push x) (host.push x)
  same "copy" xs.copy host
  check "==" ((xs == xs) == host.isEqv host Element.beq && xs.slice 0 9 == ofArray (host.take 9))
  check "!=" (xs.slice 0 9 != xs.slice 0 8 && xs.slice 0 9 != xs.slice 1 10)

def blas [Element α] (x y : Array α) (c s : α) : IO Unit := do
  let (xs, ys) := (ofArray x, ofArray y)
  same "+" (xs + ys) (overlay Element.add x y)
  same "scal" (scal c xs) (x.map (mul c))
  same "axpy" (axpy c xs ys) (overlay (fun y x => Element.add y (mul c x)) y x)
  same "swap" (swap xs ys).1 (overlay (fun _ y => y) x y)
  same "swap" (swap xs ys).2 (overlay (fun _ x => x) y x)
  same "rot" (rot c s xs ys).1 (overlay (fun x y => Element.add (mul c x) (mul s y)) x y)
  same "rot" (rot c s xs ys).2 (overlay (fun y x => sub (mul c y) (mul s x)) y x)
  sameScalar "sum" xs.sum (treeSum x)
  sameScalar "dot" (xs.dot ys) (treeSum (Array.zipWith mul x y))
  sameScalar "asum" xs.asum (treeSum (x.map abs))
  sameScalar "nrm2" xs.nrm2 (norm x)

def arrays [Element α] (convert : Float → α) (extreme : Float) : IO Unit := do
  elements (awkward.map convert) (convert 0.3)
  for (m, n) in [(0, 0), (1, 1), (777, 777), (300, 5), (0, 9), (140001, 140003)] do
    blas ((ordinary m 3).map convert) ((ordinary n 4).map convert) (convert 0.6) (convert (-0.8))
  for special in [awkward, #[-0], #[-0, -0, -0], .replicate 1000 (-0)] do
    blas (special.map convert) (special.reverse.map convert) (convert 2) (convert 0)
  for scale in [1, extreme, 1 / extreme] do
    sameScalar "nrm2 keeps its range" (ofArray #[convert (3 * scale), convert (-4 * scale)]).nrm2 (convert (5 * scale))

structure Holder where
  xs : DeviceArray Float32
  writes : Nat

@[noinline] def Holder.write (holder : Holder) (i : Nat) : Holder :=
  { xs := holder.xs.set! i 1, writes := holder.writes + 1 }

def ownership (size : Nat) : IO Unit := do
  let held ← IO.mkRef { xs := (ofArray (sampleInput size 0)).map (· + 2), writes := 0 : Holder }
  sync
  let before ← stats
  for i in 0...20 do
    held.modify (·.write i)
    sync
  check "an unshared array is written in place" ((← stats).copies == before.copies)
  let old := (← held.get).xs
  let expected ← IO.lazyPure fun _ => old.toArray
  traceCopies
  held.modify (·.write 30)
  same "the new value" (← held.get).xs (expected.set! 30 1)
  traceCopies false
  same "the shared value" old expected
  -- The interpreter counts no copies.
  if (← device) != "ref" then check "a shared array is copied once" ((← stats).copies == before.copies + 1)

def fusion (size : Nat) : IO Unit := do
  let (a, b) := (sampleInput size 0, sampleInput size 1)
  let x := (Nat.repeat (·.map (0.5 * ·)) 8 a).mapIdx fun i v => (v * i.toFloat32 + v) * 1.0001 + (i % 8).toFloat32
  let y := Nat.repeat (Array.zipWith (· + ·) · x) 8 b
  let before := (← stats).launches
  same "chain" (chain (ofArray a) (ofArray b)) (Array.zipWith (· + 0.25 * ·) y x)
  if (← device) != "ref" then check "chain is one kernel" ((← stats).launches == before + 1)

unsafe def rawMaps (host : Array Float32) : IO Unit := do
  let xs := ofArray host
  same "mapUnsafe" (xs.mapUnsafe "x + i") (host.mapIdx fun i x => x + i.toFloat32)
  same "mapInContextUnsafe" (xs.mapInContextUnsafe #[xs.slice 0 3] "ctx0[i % ctx0_size]")
    (host.mapIdx fun i _ => host[i % 3]!)

def profile (size : Nat) : IO Unit := IO.FS.withTempDir fun folder => do
  Profile.start
  Profile.mark "forgotten"
  Profile.clear
  fusion size
  Profile.mark "kept"
  Profile.stop
  Profile.dump (folder / "run.csv")
  let text ← IO.FS.readFile (folder / "run.csv")
  check "the profile" (text.contains "mark/kept" && text.contains "read/toArray" && !text.contains "forgotten")
  refused "missing" (Profile.dump (folder / "missing" / "run.csv"))

def plans : IO Unit := do
  let source := "fn step(total: f64, x: f64[n], i: i64) -> (f64, f32, f64[n]) {
    return (total + x[i], f32(total), x + total);
  }"
  let plan ← Plan.prepare source "step" "() => f64(1)" #[] #[.f64s #[2, 3], .i64 0]
  discard plan.run
  plan.set 1 (.i64 1)
  let kept ← plan.run
  let next ← plan.run kept
  check "a plan's outputs" (Plan.f32At kept 0 == 3 && Plan.f64At kept 2 == 6 && Plan.f32At next 0 == 6)
  refused "another type" (plan.set 1 (.f64 0))
  refused "no input" (plan.set 2 (.i64 0))
  refused "bytes" (plan.set 0 (.f64s #[1]))
  plan.set 1 (.i64 9)
  refused "bounds" plan.run
  plan.set 1 (.i64 0)
  plan.reset
  check "a plan starts again" (Plan.f32At (← plan.run) 0 == 1)
  refused "absent" (Plan.prepare source "absent" "() => f64(1)")

public def main (words : List String) : IO Unit := do
  refused "nowhere" (openDevice "nowhere")
  if let [name] := words then openDevice name
  refused "already uses" (do openDefault; openDevice (if (← device) == "ref" then "cpu" else "ref"))
  arrays Float.toFloat32 (Float.scaleB 1 100)
  arrays id (Float.scaleB 1 900)
  same "ofFloatArray" (ofFloatArray ⟨awkward⟩) awkward
  check "toFloatArray" ((ofArray (ordinary 50 0)).toFloatArray.data == ordinary 50 0)
  lambdas
  ownership 100000
  profile 100000
  if (← device) != "ref" then unsafe rawMaps (sampleInput 1000 0)
  plans
  IO.println s!"all tests passed on {← device}"
