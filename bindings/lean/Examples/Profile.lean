module
import Examples.Chain

/-! `profile [SIZE [SALT [OUT]]]` records `chain`, from the upload to the download. -/

open Hone DeviceArray

public def main (words : List String) : IO UInt32 := do
  let (some size, some salt, true) := ((words.getD 0 "6500000").toNat?, (words.getD 1 "0").toNat?, decide (words.length ≤ 3))
    | IO.eprintln "usage: profile [SIZE [SALT [OUT]]]"; return 2
  let path := words.getD 2 "profile.csv"
  openDefault
  let a ← IO.lazyPure fun _ => sampleInput size salt
  let b ← IO.lazyPure fun _ => sampleInput size (salt + 1)
  Profile.start
  let result ← IO.lazyPure fun _ => chain (ofArray a) (ofArray b)
  Profile.mark "computed"
  IO.println s!"sum {result.sum.get} of {result.toArray.size} elements on {← device}"
  Profile.stop
  Profile.dump path
  IO.println s!"wrote {path}"
  return 0
