module
public import Hone.Array
public import Hone.Operator

/-! Kernel expressions and their meaning. -/

@[expose] public section
namespace Hone

/-- A variable of type `α` in an environment `Γ`, which is nested pairs with the newest variable first. -/
inductive Var : (Γ α : Type) → Type 1
  | here : Var (α × Γ) α
  | there : Var Γ α → Var (β × Γ) α

def Var.denote : Var Γ α → Γ → α
  | .here, env => env.1
  | .there v, env => v.denote env.2

/-- What a kernel computes for one element. -/
inductive KernelExpr : (Γ α : Type) → Type 1
  | var {Γ α} : Var Γ α → KernelExpr Γ α
  /-- A number that is part of the kernel's text. -/
  | literal {Γ α} : Ty α → α → KernelExpr Γ α
  /-- A number that is passed to the kernel, so that another one compiles nothing. -/
  | argument {Γ α} : Ty α → α → KernelExpr Γ α
  | scalar {Γ α} : Element α → DeviceScalar α → KernelExpr Γ α
  /-- An element of an array, or 0 out of range. -/
  | get {Γ α} : Element α → DeviceArray α → KernelExpr Γ Nat → KernelExpr Γ α
  | unary {Γ α β} : Unary α β → KernelExpr Γ α → KernelExpr Γ β
  | binary {Γ α β} : Binary α β → KernelExpr Γ α → KernelExpr Γ α → KernelExpr Γ β
  | cond {Γ α} : KernelExpr Γ Bool → KernelExpr Γ α → KernelExpr Γ α → KernelExpr Γ α
  | bind {Γ α β} : KernelExpr Γ α → KernelExpr (α × Γ) β → KernelExpr Γ β

namespace KernelExpr

def denote : KernelExpr Γ α → Γ → α
  | .var v, env => v.denote env
  | .literal _ x, _ | .argument _ x, _ => x
  | .scalar _ s, _ => s.get
  | .get _ xs i, env => xs.get! (i.denote env)
  | .unary op a, env => op.row.denote (a.denote env)
  | .binary op a b, env => op.row.denote (a.denote env) (b.denote env)
  | .cond c a b, env => if c.denote env then a.denote env else b.denote env
  | .bind a body, env => body.denote (a.denote env, env)

/-- The newest variable. -/
abbrev first : KernelExpr (α × Γ) α := .var .here
/-- The one before it. -/
abbrev second : KernelExpr (β × α × Γ) α := .var (.there .here)

/-! The tactic's proofs take one of these for each node, so that Lean never has to unfold floating-point arithmetic. -/

variable {Γ α β : Type} (env : Γ)

theorem denote_var (v : Var Γ α) : (var v).denote env = v.denote env := rfl
theorem denote_literal (t : Ty α) (x : α) : (literal t x).denote env = x := rfl
theorem denote_argument (t : Ty α) (x : α) : (argument t x).denote env = x := rfl
theorem denote_scalar (e : Element α) (s : DeviceScalar α) : (scalar e s).denote env = s.get := rfl

theorem denote_get (e : Element α) (xs : DeviceArray α) (a : KernelExpr Γ Nat) (i : Nat) (h : a.denote env = i) :
    (get e xs a).denote env = xs.get! i := h ▸ rfl

theorem denote_unary (op : Unary α β) (f : α → β) (hf : op.row.denote = f) (a : KernelExpr Γ α) (x : α)
    (h : a.denote env = x) : (unary op a).denote env = f x := hf ▸ h ▸ rfl

theorem denote_binary (op : Binary α β) (f : α → α → β) (hf : op.row.denote = f) (a : KernelExpr Γ α) (x : α)
    (ha : a.denote env = x) (b : KernelExpr Γ α) (y : α) (hb : b.denote env = y) :
    (binary op a b).denote env = f x y := hf ▸ ha ▸ hb ▸ rfl

theorem denote_cond (p : Prop) (d : Decidable p) (c : KernelExpr Γ Bool) (hc : c.denote env = decide p)
    (a : KernelExpr Γ α) (x : p → α) (ha : ∀ h, a.denote env = x h)
    (b : KernelExpr Γ α) (y : ¬p → α) (hb : ∀ h, b.denote env = y h) : (cond c a b).denote env = dite p x y := by
  by_cases h : p
  · simp [denote, hc, h, ha h]
  · simp [denote, hc, h, hb h]

theorem denote_bind (a : KernelExpr Γ α) (x : α) (ha : a.denote env = x) (body : KernelExpr (α × Γ) β) (y : β)
    (h : body.denote (x, env) = y) : (bind a body).denote env = y := by
  rw [denote, ha, h]

theorem decide_and (p q : Prop) (dp : Decidable p) (dq : Decidable q) :
    (decide p && decide q) = @decide (p ∧ q) instDecidableAnd := by simp

theorem decide_or (p q : Prop) (dp : Decidable p) (dq : Decidable q) :
    (decide p || decide q) = @decide (p ∨ q) instDecidableOr := by simp

theorem decide_not (p : Prop) (dp : Decidable p) : (!decide p) = @decide (¬p) instDecidableNot := by simp

theorem ite_eq_cond (α : Type) (c : Bool) (x y : α) : (if c then x else y) = bif c then x else y := by cases c <;> rfl

end KernelExpr
end Hone
