module
public import Hone.Expr
public meta import Lean.Elab.Tactic.Basic
public meta import Lean.Meta.Eqns
public meta import Lean.Meta.AppBuilder

/-! Turns a lambda into a kernel expression, with a proof that they agree. Lean checks the proof, so this is not trusted. -/

open Lean Meta

namespace Hone.Reify

public theorem dite_eq_ite (α : Type) (p : Prop) (d : Decidable p) (x y : α) :
    dite p (fun _ => x) (fun _ => y) = ite p x y := rfl

public theorem denote_here (Γ α : Type) (env : Γ) (x : α) : (KernelExpr.var .here).denote (x, env) = x := rfl

public theorem denote_there (Γ α β : Type) (env : Γ) (y : β) (v : Var Γ α) (x : α)
    (h : (KernelExpr.var v).denote env = x) : (KernelExpr.var v.there).denote (y, env) = x := h

public meta section

/-- An operator, and the function that its row names. -/
structure Known where
  op : Expr
  operand : Expr
  function : Expr
  arity : Nat

structure Scope where
  known : NameMap Known
  /-- The environment, and its type. -/
  env : Expr
  Γ : Expr
  /-- Every local that differs between elements, proofs too. -/
  varying : Array Expr

/-- A tree, and a proof that it denotes the term. -/
structure Reified where
  tree : Expr
  proof : Expr
  deriving Inhabited

/-- The application that identifies a term: for a comparison, its decision procedure. -/
def identifying (e : Expr) : Expr := if e.isAppOfArity ``Decidable.decide 2 then e.appArg!.headBeta else e

/-- Every operator of `Unary` or `Binary`, at each of its types. -/
def operators (family : Name) : MetaM (Array Expr) := do
  (← getConstInfoInduct family).ctors.toArray.flatMapM fun name => do
    let .forallE _ _ (.forallE _ witness _ _) _ := (← getConstInfo name).type | return #[mkConst name]
    (← getConstInfoInduct witness.getAppFn.constName!).ctors.toArray.mapM fun choice =>
      return mkApp2 (mkConst name) (← getConstInfo choice).type.appArg! (mkConst choice)

def knownOperators : MetaM (NameMap Known) := do
  let mut known := {}
  for (family, row, arity) in [(``Unary, ``Unary.row, 1), (``Binary, ``Binary.row, 2)] do
    for op in ← operators family do
      let types := (← inferType op).getAppArgs
      let function := (← whnfD (mkApp (mkAppN (mkConst row) types) op)).getArg! 1
      let name ← lambdaTelescope function fun _ body => return (identifying body).getAppFn.constName!
      known := known.insert name { op, operand := types[0]!, function, arity }
  return known

def typeWitness? (type : Expr) : MetaM (Option Expr) := do
  let .const name _ ← whnfR type | return none
  let witnesses := [(``Float32, ``Ty.f32), (``Float, ``Ty.f64), (``UInt32, ``Ty.u32), (``UInt64, ``Ty.u64),
    (``Nat, ``Ty.nat), (``Bool, ``Ty.bool)]
  return (witnesses.lookup name).map mkConst

def Scope.varies (s : Scope) (e : Expr) : Bool := e.hasAnyFVar fun id => s.varying.contains (.fvar id)

/-- A node with these `fields`, and its lemma. Both take `Γ` and the `types` first. -/
def Scope.node (s : Scope) (constructor lemma : Name) (types fields premises : Array Expr) : MetaM Reified :=
  return { tree := mkAppN (mkConst constructor) (#[s.Γ] ++ types ++ fields)
           proof := mkAppN (mkConst lemma) (#[s.Γ] ++ types ++ #[s.env] ++ premises) }

def denotation (s : Scope) (type tree : Expr) : Expr := mkApp4 (mkConst ``KernelExpr.denote) s.Γ type tree s.env

/-- Finds `e` in the environment. The `tree` is a `Var`. -/
partial def variable? (type e env : Expr) : MetaM (Option Reified) := do
  let_expr Prod.mk head Γ slot rest := env | return none
  if slot == e then
    return some ⟨← mkAppOptM ``Var.here #[head, Γ], mkApp4 (mkConst ``denote_here) Γ head rest e⟩
  (← variable? type e rest).mapM fun r =>
    return ⟨← mkAppOptM ``Var.there #[none, none, head, r.tree],
      mkAppN (mkConst ``denote_there) #[Γ, type, head, rest, slot, r.tree, e, r.proof]⟩

/-- One step towards the operators: a reduction, or the unfolding of a definition that is not recursive. -/
def step? (e : Expr) : MetaM (Option Expr) := do
  let reduced ← withConfig ({ · with zeta := false, zetaDelta := false }) (whnfCore e)
  if reduced != e then return reduced
  let .const name _ := e.getAppFn | return none
  if ← isRecursiveDefinition name then return none
  unfoldDefinition? e

/-- Names the first argument that unfolding the call could repeat. -/
def shareArgument? (s : Scope) (e : Expr) : MetaM (Option Expr) := do
  if let .const name _ := e.getAppFn then
    if (← isProjectionFn name) && name != ``Min.min && name != ``Max.max then return none
  let arguments := e.getAppArgs
  for argument in arguments, i in 0...* do
    let type ← inferType argument
    if !argument.isFVar && s.varies argument && (← typeWitness? type).isSome then
      return some (.letE `argument type argument (mkAppN e.getAppFn (arguments.set! i (.bvar 0))) false)
  return none

/--
The operator behind a notation for two `Nat`s, with that notation as its function. Lean would otherwise compare the two
at the operands, and compute `i * 1000000000` in unary.
-/
def natNotation? (s : Scope) (e : Expr) : MetaM (Option Known) := do
  let .app (.app function _) _ := e | return none
  let .const name _ := function.getAppFn | return none
  let nat := mkConst ``Nat
  unless ← isProjectionFn name <&&> isDefEq (← inferType function) (← mkArrow nat (← mkArrow nat nat)) do return none
  withLocalDeclD `a nat fun a => withLocalDeclD `b nat fun b => do
    let mut call := mkApp2 function a b
    for _ in 0...8 do
      if let some known := call.getAppFn.constName? >>= s.known.find? then
        return if call.getAppArgs == #[a, b] then some { known with function } else none
      call := (← step? call).getD call
    return none

def refuse (written : Expr) : MetaM α :=
  throwError "Hone cannot compile this term to a kernel:{indentExpr written}"

mutual

partial def reify (s : Scope) (e : Expr) : MetaM Reified := withIncRecDepth do
  let type ← whnfR (← inferType e)
  let some witness ← typeWitness? type | refuse e
  if s.varies e then return ← dispatch s type e e
  -- A device scalar stays on the device, if what surrounds it can be compiled.
  if (e.find? (·.isConstOf ``DeviceScalar.get)).isSome then
    try return ← dispatch s type e e catch _ => pure ()
  let (constructor, lemma) :=
    if e.hasFVar || e.hasMVar then (``KernelExpr.argument, ``KernelExpr.denote_argument)
    else (``KernelExpr.literal, ``KernelExpr.denote_literal)
  s.node constructor lemma #[type] #[witness, e] #[witness, e]

/-- `written` is the term before it was unfolded to `e`, for the error. -/
partial def dispatch (s : Scope) (type written e : Expr) : MetaM Reified := withIncRecDepth do
  let again := dispatch s type written
  let rewrite (equation : Expr) : MetaM Reified := do
    let some (_, simpler, _) := (← inferType equation).eq? | refuse written
    let r ← again simpler
    return { r with proof := mkApp6 (mkConst ``Eq.trans [1]) type (denotation s type r.tree) simpler e r.proof equation }
  if let some r ← variable? type e s.env then
    return { r with tree := mkApp3 (mkConst ``KernelExpr.var) s.Γ type r.tree }
  if let .mdata _ inner := e then return ← again inner
  if let .letE name bound value body _ := e then return ← reifyLet s type name bound value body
  let call := identifying e
  if let some known := call.getAppFn.constName? >>= s.known.find? then
    if call.getAppNumArgs == known.arity then return ← reifyOperator s type known call.getAppArgs
  if let some known ← natNotation? s e then return ← reifyOperator s type known #[e.appFn!.appArg!, e.appArg!]
  match_expr e with
  | DeviceScalar.get _ element scalar =>
    if s.varies scalar then refuse written
    s.node ``KernelExpr.scalar ``KernelExpr.denote_scalar #[type] #[element, scalar] #[element, scalar]
  | DeviceArray.get! _ element xs i =>
    if s.varies xs then refuse written
    let r ← reify s i
    s.node ``KernelExpr.get ``KernelExpr.denote_get #[type] #[element, xs, r.tree] #[element, xs, r.tree, i, r.proof]
  | ite _ p decision a b => rewrite (mkApp5 (mkConst ``dite_eq_ite) type p decision a b)
  | dite _ p decision a b => reifyIf s type p decision a b
  | cond _ c a b => rewrite (mkApp4 (mkConst ``KernelExpr.ite_eq_cond) type c a b)
  | Decidable.decide p _ =>
    match_expr call with
    | instDecidableAnd _ _ _ _ => rewrite (mkAppN (mkConst ``KernelExpr.decide_and) call.getAppArgs)
    | instDecidableOr _ _ _ _ => rewrite (mkAppN (mkConst ``KernelExpr.decide_or) call.getAppArgs)
    | instDecidableNot _ _ => rewrite (mkAppN (mkConst ``KernelExpr.decide_not) call.getAppArgs)
    | _ =>
      let some simpler ← step? call | refuse p
      again (mkApp e.appFn! simpler)
  | _ =>
    if let some shared ← shareArgument? s e then
      if (← step? e).isSome then return ← again shared
    let some simpler ← step? e | refuse written
    if s.varies e && !s.varies simpler then reify s simpler else again simpler

partial def reifyOperator (s : Scope) (type : Expr) (known : Known) (operands : Array Expr) : MetaM Reified := do
  let mut fields := #[known.op]
  let mut premises := #[known.op, known.function, ← mkEqRefl known.function]
  for operand in operands do
    let r ← reify s operand
    fields := fields.push r.tree
    premises := premises ++ #[r.tree, operand, r.proof]
  if known.arity == 1 then s.node ``KernelExpr.unary ``KernelExpr.denote_unary #[known.operand, type] fields premises
  else s.node ``KernelExpr.binary ``KernelExpr.denote_binary #[known.operand, type] fields premises

partial def reifyIf (s : Scope) (type p decision a b : Expr) : MetaM Reified := do
  let branch (fact function : Expr) : MetaM Reified := withLocalDeclD `h fact fun h => do
    let r ← reify { s with varying := s.varying.push h } (function.beta #[h])
    return { r with proof := ← mkLambdaFVars #[h] r.proof }
  let c ← reify s (mkApp2 (mkConst ``Decidable.decide) p decision)
  let yes ← branch p a
  let no ← branch (mkNot p) b
  s.node ``KernelExpr.cond ``KernelExpr.denote_cond #[type] #[c.tree, yes.tree, no.tree]
    #[p, decision, c.tree, c.proof, yes.tree, a, yes.proof, no.tree, b, no.proof]

partial def reifyLet (s : Scope) (type : Expr) (name : Name) (bound value body : Expr) : MetaM Reified := do
  let bound ← whnfR bound
  if !s.varies value || value.isFVar || (← typeWitness? bound).isNone then return ← reify s (body.instantiate1 value)
  let r ← reify s value
  let inner ← withLetDecl name bound value fun x => do
    let env ← mkAppOptM ``Prod.mk #[bound, s.Γ, x, s.env]
    let scope := { s with env, Γ := ← inferType env, varying := s.varying.push x }
    let inner ← reify scope (body.instantiate1 x)
    return { inner with proof := ← mkLetFVars #[x] inner.proof (generalizeNondepLet := false) }
  s.node ``KernelExpr.bind ``KernelExpr.denote_bind #[bound, type] #[r.tree, inner.tree]
    #[r.tree, value, r.proof, inner.tree, .letE name bound value body false, inner.proof]

end

/-- Solves `{ e : KernelExpr Γ α // ∀ …, e.denote env = term }`. -/
def solve (goal : MVarId) : MetaM Unit := goal.withContext do
  let target ← whnfR (← instantiateMVars (← goal.getType))
  let_expr Subtype carrier property := target | throwError "hone_kernel: the goal is no subtype of kernel expressions"
  let known ← knownOperators
  let solution ← lambdaTelescope property fun _ claim => forallTelescope claim fun locals equation => do
    let some (_, denoted, term) := equation.eq? | throwError "hone_kernel: the goal's property is no equation"
    let env := denoted.appArg!
    let r ← reify { known, env, Γ := denoted.getArg! 0, varying := locals } term.headBeta
    return mkApp4 (mkConst ``Subtype.mk [2]) carrier property r.tree (← mkLambdaFVars locals r.proof)
  goal.assign solution

end
end Hone.Reify

/-- Compiles the lambda in the goal to a kernel expression. The maps call it by themselves. -/
elab "hone_kernel" : tactic => Elab.Tactic.liftMetaFinishingTactic Hone.Reify.solve
