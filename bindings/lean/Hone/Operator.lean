module
public import Hone.Element

/-!
The operators of kernel expressions. Each has one row with its meaning in Lean and its text in Hone, and that these
agree is trusted. The tactic finds an operator by the function that its row names, so a new one needs nothing else.
-/

@[expose] public section
namespace Hone

inductive Unary : Type → Type → Type 1
  | neg (e : Element α) : Unary α α
  | abs (e : Element α) : Unary α α
  | sqrt (e : Element α) : Unary α α
  | floor (e : Element α) : Unary α α
  | ceil (e : Element α) : Unary α α
  | round (e : Element α) : Unary α α
  | exp (e : Element α) : Unary α α
  | log (e : Element α) : Unary α α
  | sin (e : Element α) : Unary α α
  | cos (e : Element α) : Unary α α
  | tan (e : Element α) : Unary α α
  | tanh (e : Element α) : Unary α α
  | isNaN (e : Element α) : Unary α Bool
  | isFinite (e : Element α) : Unary α Bool
  | ofNat (e : Element α) : Unary Nat α
  | ofUInt32 (e : Element α) : Unary UInt32 α
  | ofUInt64 (e : Element α) : Unary UInt64 α
  | toUInt32 (e : Element α) : Unary α UInt32
  | toUInt64 (e : Element α) : Unary α UInt64
  | widen : Unary Float32 Float
  | narrow : Unary Float Float32
  | wordOfNat (w : Word α) : Unary Nat α
  | wordToNat (w : Word α) : Unary α Nat
  | not : Unary Bool Bool

inductive Binary : Type → Type → Type 1
  | add (e : Element α) : Binary α α
  | sub (e : Element α) : Binary α α
  | mul (e : Element α) : Binary α α
  | div (e : Element α) : Binary α α
  | pow (e : Element α) : Binary α α
  | atan2 (e : Element α) : Binary α α
  | lt (e : Element α) : Binary α Bool
  | le (e : Element α) : Binary α Bool
  | beq (e : Element α) : Binary α Bool
  | wordAdd (w : Word α) : Binary α α
  | wordSub (w : Word α) : Binary α α
  | wordMul (w : Word α) : Binary α α
  | wordDiv (w : Word α) : Binary α α
  | wordMod (w : Word α) : Binary α α
  | wordAnd (w : Word α) : Binary α α
  | wordOr (w : Word α) : Binary α α
  | wordXor (w : Word α) : Binary α α
  | wordShiftLeft (w : Word α) : Binary α α
  | wordShiftRight (w : Word α) : Binary α α
  | wordLt (w : Word α) : Binary α Bool
  | wordLe (w : Word α) : Binary α Bool
  | wordEq (w : Word α) : Binary α Bool
  | natAdd : Binary Nat Nat
  | natSub : Binary Nat Nat
  | natMul : Binary Nat Nat
  | natDiv : Binary Nat Nat
  | natMod : Binary Nat Nat
  | natAnd : Binary Nat Nat
  | natOr : Binary Nat Nat
  | natXor : Binary Nat Nat
  | natShiftLeft : Binary Nat Nat
  | natShiftRight : Binary Nat Nat
  | natLt : Binary Nat Bool
  | natLe : Binary Nat Bool
  | natEq : Binary Nat Bool
  | and : Binary Bool Bool
  | or : Binary Bool Bool
  | boolEq : Binary Bool Bool

structure Row (function : Type) where
  denote : function
  /-- An expression of the operands `$a` and `$b`. It cannot fail, so that both sides of an `if` may run. -/
  text : String

def Row.unary (e : Element α) (single : Float32 → Float32) (double : Float → Float) (text : String) : Row (α → α) :=
  match e with | .f32 => ⟨single, text⟩ | .f64 => ⟨double, text⟩

def Row.binary (e : Element α) (single : Float32 → Float32 → Float32) (double : Float → Float → Float)
    (text : String) : Row (α → α → α) :=
  match e with | .f32 => ⟨single, text⟩ | .f64 => ⟨double, text⟩

def Row.word (w : Word α) (short : UInt32 → UInt32 → UInt32) (long : UInt64 → UInt64 → UInt64) (text : String) :
    Row (α → α → α) :=
  match w with | .u32 => ⟨short, text⟩ | .u64 => ⟨long, text⟩

def Row.toFloat {β : Type} (e : Element α) (single : β → Float32) (double : β → Float) : Row (β → α) :=
  match e with | .f32 => ⟨single, "f32($a)"⟩ | .f64 => ⟨double, "f64($a)"⟩

def Row.ofFloat {β : Type} (e : Element α) (single : Float32 → β) (double : Float → β) (text : String) : Row (α → β) :=
  match e with | .f32 => ⟨single, text⟩ | .f64 => ⟨double, text⟩

def Row.compare (e : Element α) (single : Float32 → Float32 → Bool) (double : Float → Float → Bool) (text : String) :
    Row (α → α → Bool) :=
  match e with | .f32 => ⟨single, text⟩ | .f64 => ⟨double, text⟩

def Row.compareWords (w : Word α) (short : UInt32 → UInt32 → Bool) (long : UInt64 → UInt64 → Bool) (text : String) :
    Row (α → α → Bool) :=
  match w with | .u32 => ⟨short, text⟩ | .u64 => ⟨long, text⟩

def Unary.row : Unary α β → Row (α → β)
  | .neg e => .unary e Float32.neg Float.neg "-$a"
  | .abs e => .unary e Float32.abs Float.abs "abs($a)"
  | .sqrt e => .unary e Float32.sqrt Float.sqrt "sqrt($a)"
  | .floor e => .unary e Float32.floor Float.floor "floor($a)"
  | .ceil e => .unary e Float32.ceil Float.ceil "ceil($a)"
  -- Lean takes halves away from zero, and Hone to the even neighbour.
  | .round e => .unary e Float32.round Float.round
      "abs($a) - floor(abs($a)) == 0.5 ? ($a < 0 ? floor($a) : ceil($a)) : round($a)"
  | .exp e => .unary e Float32.exp Float.exp "exp($a)"
  | .log e => .unary e Float32.log Float.log "log($a)"
  | .sin e => .unary e Float32.sin Float.sin "sin($a)"
  | .cos e => .unary e Float32.cos Float.cos "cos($a)"
  | .tan e => .unary e Float32.tan Float.tan "tan($a)"
  | .tanh e => .unary e Float32.tanh Float.tanh "tanh($a)"
  | .isNaN e => .ofFloat e Float32.isNaN Float.isNaN "isnan($a)"
  | .isFinite e => .ofFloat e Float32.isFinite Float.isFinite "abs($a) < inf"
  | .ofNat e => .toFloat e Float32.ofNat Float.ofNat
  | .ofUInt32 e => .toFloat e UInt32.toFloat32 UInt32.toFloat
  | .ofUInt64 e => .toFloat e UInt64.toFloat32 UInt64.toFloat
  | .toUInt32 e => .ofFloat e Float32.toUInt32 Float.toUInt32 "u32($a)"
  | .toUInt64 e => .ofFloat e Float32.toUInt64 Float.toUInt64 "u64($a)"
  | .widen => ⟨Float32.toFloat, "f64($a)"⟩
  | .narrow => ⟨Float.toFloat32, "f32($a)"⟩
  | .wordOfNat w => match w with | .u32 => ⟨UInt32.ofNat, "u32($a)"⟩ | .u64 => ⟨UInt64.ofNat, "$a"⟩
  | .wordToNat w => match w with | .u32 => ⟨UInt32.toNat, "u64($a)"⟩ | .u64 => ⟨UInt64.toNat, "$a"⟩
  | .not => ⟨Bool.not, "!$a"⟩

def Binary.row : Binary α β → Row (α → α → β)
  | .add e => .binary e Float32.add Float.add "$a + $b"
  | .sub e => .binary e Float32.sub Float.sub "$a - $b"
  | .mul e => .binary e Float32.mul Float.mul "$a * $b"
  | .div e => .binary e Float32.div Float.div "$a / $b"
  | .pow e => .binary e Float32.pow Float.pow "pow($a, $b)"
  | .atan2 e => .binary e Float32.atan2 Float.atan2 "atan2($a, $b)"
  | .lt e => .compare e (· < ·) (· < ·) "$a < $b"
  | .le e => .compare e (· ≤ ·) (· ≤ ·) "$a <= $b"
  | .beq e => .compare e Float32.beq Float.beq "$a == $b"
  | .wordAdd w => .word w UInt32.add UInt64.add "$a + $b"
  | .wordSub w => .word w UInt32.sub UInt64.sub "$a - $b"
  | .wordMul w => .word w UInt32.mul UInt64.mul "$a * $b"
  | .wordDiv w => .word w UInt32.div UInt64.div "select($b == 0, 0, $a / max($b, 1))"
  | .wordMod w => .word w UInt32.mod UInt64.mod "select($b == 0, $a, $a % max($b, 1))"
  | .wordAnd w => .word w UInt32.land UInt64.land "$a & $b"
  | .wordOr w => .word w UInt32.lor UInt64.lor "$a | $b"
  | .wordXor w => .word w UInt32.xor UInt64.xor "$a ^ $b"
  | .wordShiftLeft w => .word w UInt32.shiftLeft UInt64.shiftLeft "$a << $b"
  | .wordShiftRight w => .word w UInt32.shiftRight UInt64.shiftRight "$a >> $b"
  | .wordLt w => .compareWords w (· < ·) (· < ·) "$a < $b"
  | .wordLe w => .compareWords w (· ≤ ·) (· ≤ ·) "$a <= $b"
  | .wordEq w => .compareWords w (UInt32.decEq · · |>.decide) (UInt64.decEq · · |>.decide) "$a == $b"
  | .natAdd => ⟨Nat.add, "$a + $b"⟩
  | .natSub => ⟨Nat.sub, "$a - min($a, $b)"⟩
  | .natMul => ⟨Nat.mul, "$a * $b"⟩
  | .natDiv => ⟨Nat.div, "select($b == 0, 0, $a / max($b, 1))"⟩
  | .natMod => ⟨Nat.mod, "select($b == 0, $a, $a % max($b, 1))"⟩
  | .natAnd => ⟨Nat.land, "$a & $b"⟩
  | .natOr => ⟨Nat.lor, "$a | $b"⟩
  | .natXor => ⟨Nat.xor, "$a ^ $b"⟩
  | .natShiftLeft => ⟨Nat.shiftLeft, "$a << $b"⟩
  | .natShiftRight => ⟨Nat.shiftRight, "select($b < 64, $a >> $b, 0)"⟩
  | .natLt => ⟨(· < ·), "$a < $b"⟩
  | .natLe => ⟨(· ≤ ·), "$a <= $b"⟩
  | .natEq => ⟨(Nat.decEq · · |>.decide), "$a == $b"⟩
  | .and => ⟨Bool.and, "$a && $b"⟩
  | .or => ⟨Bool.or, "$a || $b"⟩
  | .boolEq => ⟨(Bool.decEq · · |>.decide), "$a == $b"⟩

end Hone
