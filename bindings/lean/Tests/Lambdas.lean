module
public import Tests.Check

/-! Each lambda runs as a kernel and on Lean's own arrays. -/

open Hone DeviceArray

def smoothStep (low high x : Float32) : Float32 :=
  let t := max 0 (min 1 ((x - low) / (high - low)))
  t * t * (3 - 2 * t)

def wave (x : Float) := x.sin + x.cos * x.tanh + (x / 1e6).exp + x.abs.log + x.atan2 2 + x.abs ^ (0.5 : Float)

def twice (f : α → α) (x : α) : α := f (f x)

local macro "agree " name:str host:ident f:term : doElem =>
  `(doElem| same $name ((ofArray $host).mapFinIdx $f) (Array.mapFinIdx $host $f))

def singles (host : Array Float32) (a : Float32) (k : Nat) (flag : Bool) : IO Unit := do
  agree "arithmetic" host fun _ x _ => -(a * x + 0.1) / (x.abs.sqrt - 3)
  agree "rounding" host fun i x _ => if i < 20 ∨ flag then x.round else x.floor * x.ceil
  agree "definitions" host fun _ x _ => twice (smoothStep (-a) 900) x
  agree "tests" host fun i x _ =>
    if x.isNaN || !x.isFinite then 1 else if x == 0 ∨ ¬(x ≥ a ∧ i ≠ k) then 2 else bif i % 2 == 0 then x else 3
  agree "naturals" host fun i _ _ =>
    ((k - i) + i / (i % 3) + 7 % (i % 5) + (k >>> i) + (i <<< 3 ^^^ k ||| 1) + min i k).toFloat32
  agree "words" host fun i x _ =>
    let h := (i.toUInt32 * 2654435761 ^^^ x.toUInt32) >>> i.toUInt32
    (h / (h % 3) + h % (h &&& 1) - 5).toFloat32 + (x.toUInt64 <<< 3).toFloat32
  agree "widths" host fun _ x _ => (x.toFloat * 0.1).toFloat32
  agree "large naturals" host fun i _ _ => (i * k * 123456789012345).toFloat32

def doubles (host : Array Float) (a : Float) (huge : Nat) : IO Unit := do
  agree "doubles" host fun i x _ => max (a * x + i.toFloat) x.abs.sqrt / x.round
  agree "past 64 bits" host fun i _ _ => (i * 18446744073709551615 / 3).toFloat
  agree "a huge capture" host fun i _ _ => ((huge + i) % 1000).toFloat
  let xs := ofArray host
  same "neighbours" (xs.mapFinIdx fun i x _ => if h : i + 1 < xs.size then xs[i + 1] - xs[i - 1] else x)
    (host.mapFinIdx fun i x _ => if h : i + 1 < host.size then host[i + 1] - host[i - 1] else x)
  same "out of range" (xs.mapFinIdx fun i _ _ => let j := 2 * i; xs[j]!) (host.mapIdx fun i _ => host.getD (2 * i) 0)
  same "the input" xs host
  let short := ordinary 100 2
  same "zipWith" (zipWith (fun x y => (x - y).toFloat32) xs (ofArray short))
    (Array.zipWith (fun x y => (x - y).toFloat32) host short)
  let total := (ofArray short).sum
  let before := (← stats).downloads
  let scaled ← IO.lazyPure fun _ => xs.map fun x => x / (2 * total.get)
  check "a captured device scalar is not waited for" ((← stats).downloads == before)
  same "a device scalar" scaled (host.map (· / (2 * treeSum short)))
  check "approximate functions" <|
    ((ofArray short).map wave).toArray.isEqv (short.map wave) fun got wanted => (got - wanted).abs < 1e-9

public def lambdas : IO Unit := do
  singles (awkward.map (·.toFloat32)) 1.7 100 false
  doubles awkward 0.3 (2 ^ 70)
  let compiles := (← stats).compiles
  singles (awkward.map (·.toFloat32) |>.pop) (-4) 7 true
  check "other captures compile nothing" ((← stats).compiles == compiles)
