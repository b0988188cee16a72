module
public import Hone.Expr

/-! Prints kernel expressions as Hone lambdas, and runs them. -/

public section
namespace Hone.Internal

/-- A name in the text. A `Nat` comes with bounds, since the device has only 64 bits for it. -/
structure Operand where
  name : String
  least : Nat := 0
  greatest : Nat := 0
  deriving Inhabited

structure Text where
  statements : String := ""
  count : Nat := 0
  arguments : Array Value
  /-- Whether every `Nat` is sure to be below 2^64. -/
  fits : Bool := true

private def wordLimit : Nat := 2 ^ 64

private def position : Var Γ α → Nat
  | .here => 0
  | .there v => position v + 1

private def unaryBound : Unary α β → Nat
  | .wordToNat w => match w with | .u32 => 2 ^ 32 - 1 | .u64 => wordLimit - 1
  | _ => 0

private def binaryBound (a b : Operand) : Binary α β → Nat
  | .natAdd | .natOr | .natXor => a.greatest + b.greatest
  | .natMul => a.greatest * b.greatest
  | .natSub => a.greatest
  | .natDiv => a.greatest / max b.least 1
  | .natMod => if b.least > 0 then min a.greatest (b.greatest - 1) else a.greatest
  | .natAnd => min a.greatest b.greatest
  | .natShiftLeft => a.greatest <<< min b.greatest 64
  | .natShiftRight => a.greatest >>> min b.least 64
  | _ => 0

private def natValue : Ty α → α → Nat
  | .nat, n => n
  | _, _ => 0

private def literalText (t : Ty α) (x : α) : String :=
  match t, x with
  | .f32, x => s!"from_bits(u32({x.toBits}))"
  | .f64, x => s!"from_bits(u64({x.toBits}))"
  | .bool, x => toString x
  | t, x => s!"{t.name}({t.toBits x})"

private def define (text : String) (greatest least : Nat := 0) : StateM Text Operand :=
  modifyGet fun s =>
    let name := s!"t{s.count}"
    ({ name, least, greatest := min greatest wordLimit },
     { s with statements := s.statements ++ s!"let {name} = {text}; ", count := s.count + 1,
              fits := s.fits && greatest < wordLimit })

/-- The parameter for a value. One that is read several times is passed once. -/
private unsafe def pass (value : Value) : StateM Text String :=
  modifyGet fun s =>
    match s.arguments.findIdx? (ptrEq value) with
    | some i => (s!"p{i}", s)
    | none => (s!"p{s.arguments.size}", { s with arguments := s.arguments.push value })

private unsafe def render (env : List Operand) : KernelExpr Γ α → StateM Text Operand
  | .var v => pure env[position v]!
  | .literal t x => define (literalText t x) (natValue t x) (natValue t x)
  | .argument t x => do define (← pass (.scalar t.code (t.toBits x))) (natValue t x) (natValue t x)
  | .scalar _ s => do define (← pass (unsafeCast s))
  | .get _ xs i => do
    let i := (← render env i).name
    let xs ← pass (raw xs)
    define s!"{i} < u64(len({xs})) ? {xs}[{i}] : 0"
  | .unary op a => do define (op.row.text.replace "$a" (← render env a).name) (unaryBound op)
  | .binary op a b => do
    let a ← render env a
    let b ← render env b
    define ((op.row.text.replace "$a" a.name).replace "$b" b.name) (binaryBound a b op)
  | .cond c a b => do
    let c ← render env c
    let a ← render env a
    let b ← render env b
    define s!"select({c.name}, {a.name}, {b.name})" (max a.greatest b.greatest) (min a.least b.least)
  | .bind a body => do render ((← render env a) :: env) body

/-- Calls `around` of the expression's block. The `inputs` are `p0`, `p1` and so on. -/
private unsafe def launch (e : KernelExpr Γ α) (env : List Operand) (inputs : Array Value) (around : String → String)
    (onHost : KernelExpr Γ α → Array Value → Value) : Value :=
  let (result, text) := (render env e).run { arguments := inputs }
  if text.fits then
    let parameters := ", ".intercalate ((List.range text.arguments.size).map (s!"p{·}"))
    .call s!"({parameters}) => {around ("{ " ++ text.statements ++ "return " ++ result.name ++ "; }")}" text.arguments
  else
    onHost e text.arguments

private def index (size : Nat) : Operand := { name := "u64(i)", greatest := size - 1 }

variable {α β γ : Type} [Element α] [Element β] [Element γ]

@[never_extract] unsafe def eval (e : KernelExpr Unit α) : DeviceScalar α :=
  unsafeCast <| launch e [] #[] id fun e _ => item (e.denote ())

unsafe def mapExpr (xs : DeviceArray α) (e : KernelExpr (α × Nat × Unit) β) : DeviceArray β :=
  cooked <| launch e [{ name := "x" }, index xs.size] #[raw xs] (s!"map(p0, iota(len(p0)), (x, i) => {·})")
    fun e inputs => raw <| ofArray <| (data (cooked (inputs[0]'lcProof))).mapIdx fun i x => e.denote (x, i, ())

unsafe def zipExpr (xs : DeviceArray α) (ys : DeviceArray β) (e : KernelExpr (β × α × Nat × Unit) γ) :
    DeviceArray γ :=
  let size := min xs.size ys.size
  launch e [{ name := "y" }, { name := "x" }, index size] #[raw (xs.slice 0 size), raw (ys.slice 0 size)]
    (s!"map(p0, p1, iota(len(p0)), (x, y, i) => {·})")
    (fun e inputs => raw <| ofArray <| ((data (cooked (inputs[0]'lcProof))).zip (data (cooked (inputs[1]'lcProof)))).mapIdx
      fun i (x, y) => e.denote (y, x, i, ()))
  |> cooked

end Hone.Internal
