module
public import Hone.Map

/-! BLAS level 1, defined by kernel expressions, so that its meaning is proved rather than trusted. -/

public section
namespace Hone
open KernelExpr

variable {α : Type} [e : Element α]

/-- `f` of the elements that both arrays have, then the rest of `xs`. -/
@[expose] def overlay (f : α → α → α) (xs ys : Array α) : Array α :=
  xs.mapIdx fun i x => if h : i < ys.size then f x ys[i] else x

private theorem denote_add : (Binary.add e).row.denote = Element.add := by cases e <;> rfl
private theorem denote_sub : (Binary.sub e).row.denote = Element.sub := by cases e <;> rfl
private theorem denote_mul : (Binary.mul e).row.denote = Element.mul := by cases e <;> rfl
private theorem denote_abs : (Unary.abs e).row.denote = Element.abs := by cases e <;> rfl
attribute [local simp] denote Var.denote denote_add denote_sub denote_mul denote_abs

private abbrev times (a : α) (x : KernelExpr Γ α) : KernelExpr Γ α := binary (.mul e) (argument e.ty a) x

namespace DeviceArray

/-- `overlay` on the device. The variables are as for `zipExpr`. -/
private def update (xs ys : DeviceArray α) (body : KernelExpr (α × α × Nat × Unit) α) : DeviceArray α :=
  if xs.size ≤ ys.size then xs.zipExpr ys body
  else xs.mapExpr (.cond (binary .natLt second (argument .nat ys.size)) (.bind (.get e ys second) body) first)

private theorem data_update (xs ys : DeviceArray α) (body) (f : α → α → α)
    (meaning : ∀ x y i, body.denote (y, x, i, ()) = f x y) : (update xs ys body).data = overlay f xs.data ys.data := by
  unfold update overlay
  split
  · refine Array.ext (by simp; omega) fun i _ h => ?_
    have : i < ys.size := by simp at h; omega
    simp [meaning, this]
  · refine Array.ext (by simp) fun i _ _ => ?_
    by_cases h : i < ys.size <;> simp [Binary.row, meaning, h, get!_of_lt]

def add (xs ys : DeviceArray α) : DeviceArray α := update xs ys (binary (.add e) second first)

instance : Add (DeviceArray α) := ⟨add⟩

def scal (a : α) (xs : DeviceArray α) : DeviceArray α := xs.mapExpr (times a first)

/-- `ys + a * xs`, with the length of `ys`. -/
def axpy (a : α) (xs ys : DeviceArray α) : DeviceArray α := update ys xs (binary (.add e) second (times a first))

/-- Exchanges the elements that both arrays have. -/
def swap (xs ys : DeviceArray α) : DeviceArray α × DeviceArray α :=
  if xs.size = ys.size then (ys, xs) else (update xs ys first, update ys xs first)

/-- The plane rotation `(c * x + s * y, c * y - s * x)`. -/
def rot (c s : α) (xs ys : DeviceArray α) : DeviceArray α × DeviceArray α :=
  (update xs ys (binary (.add e) (times c second) (times s first)),
   update ys xs (binary (.sub e) (times c second) (times s first)))

/-- An element as a device scalar, without waiting. It is 0 out of range. -/
def getScalar (xs : DeviceArray α) (i : Nat) : DeviceScalar α := .eval (.get e xs (argument .nat i))

def dot (xs ys : DeviceArray α) : DeviceScalar α := (xs.zipExpr ys (binary (.mul e) second first)).sum

def asum (xs : DeviceArray α) : DeviceScalar α := (xs.mapExpr (unary (.abs e) first)).sum

end DeviceArray

/-- The power of two that brings numbers whose squares add up to `squares` into range. -/
@[expose] def normScale (squares : KernelExpr Γ α) : KernelExpr Γ α :=
  let power (single double : Int) : KernelExpr Γ α :=
    literal e.ty (e.choose (motive := id) (Float32.scaleB 1 single) (Float.scaleB 1 double))
  .cond (binary (.lt e) squares (power (-70) (-800))) (power 90 600)
    (.cond (unary (.isFinite e) squares) (power 0 0) (power (-90) (-600)))

/-- The Euclidean norm: that of the scaled elements, over the scale. -/
@[expose] def norm (xs : Array α) : α :=
  let scale := (normScale first).denote (treeSum (xs.map fun x => Element.mul x x), ())
  let squares := treeSum (xs.map fun x => Element.mul (Element.mul x scale) (Element.mul x scale))
  (Binary.div e).row.denote ((Unary.sqrt e).row.denote squares) scale

namespace DeviceArray

private def sumOfSquares (xs : DeviceArray α) (term : KernelExpr (α × Nat × Unit) α) : DeviceScalar α :=
  (xs.mapExpr (.bind term (binary (.mul e) first first))).sum

/-- The Euclidean norm, free of overflow and underflow on the way. -/
def nrm2 (xs : DeviceArray α) : DeviceScalar α :=
  let scale := DeviceScalar.eval (.bind (scalar e (sumOfSquares xs first)) (normScale first))
  let squares := sumOfSquares xs (binary (.mul e) first (scalar e scale))
  .eval (binary (.div e) (unary (.sqrt e) (scalar e squares)) (scalar e scale))

variable (xs ys : DeviceArray α) (a c s : α)

private theorem mapIdx_const (xs : Array β) (f : β → γ) : xs.mapIdx (fun _ x => f x) = xs.map f :=
  Array.ext (by simp) (by simp)

@[simp] theorem data_add : (xs + ys).data = overlay Element.add xs.data ys.data := data_update _ _ _ _ (by simp)

@[simp] theorem size_add : (xs + ys).size = xs.size := by rw [← size_data, data_add]; simp [overlay]

@[simp] theorem data_scal : (scal a xs).data = xs.data.map (Element.mul a) := by
  simp [scal, data_mapExpr, mapIdx_const]

@[simp] theorem size_scal : (scal a xs).size = xs.size := size_mapExpr ..

@[simp] theorem data_axpy : (axpy a xs ys).data = overlay (fun y x => Element.add y (Element.mul a x)) ys.data xs.data :=
  data_update _ _ _ _ (by simp)

@[simp] theorem size_axpy : (axpy a xs ys).size = ys.size := by rw [← size_data, data_axpy]; simp [overlay]

@[simp] theorem data_swap_fst : (swap xs ys).1.data = overlay (fun _ y => y) xs.data ys.data := by
  unfold swap
  split
  · exact Array.ext (by simp [overlay, *]) fun i h _ => by simp [overlay, show i < ys.size from h]
  · exact data_update _ _ _ _ (by simp)

@[simp] theorem swap_snd : (swap xs ys).2 = (swap ys xs).1 := by
  by_cases h : xs.size = ys.size
  · simp [swap, h]
  · simp [swap, h, Ne.symm h]

@[simp] theorem data_rot_fst :
    (rot c s xs ys).1.data = overlay (fun x y => Element.add (Element.mul c x) (Element.mul s y)) xs.data ys.data :=
  data_update _ _ _ _ (by simp)

@[simp] theorem data_rot_snd :
    (rot c s xs ys).2.data = overlay (fun y x => Element.sub (Element.mul c y) (Element.mul s x)) ys.data xs.data :=
  data_update _ _ _ _ (by simp)

@[simp] theorem get_getScalar (i : Nat) : (xs.getScalar i).get = xs.get! i := by simp [getScalar]

@[simp] theorem get_dot : (xs.dot ys).get = treeSum (Array.zipWith Element.mul xs.data ys.data) := by
  rw [dot, get_sum]
  exact congrArg treeSum (Array.ext (by simp) (by simp))

@[simp] theorem get_asum : xs.asum.get = treeSum (xs.data.map Element.abs) := by
  simp [asum, data_mapExpr, mapIdx_const]

@[simp] theorem get_nrm2 : xs.nrm2.get = norm xs.data := by
  simp [nrm2, norm, sumOfSquares, data_mapExpr, mapIdx_const]

end DeviceArray
end Hone
