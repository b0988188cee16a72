module

/-! The closed sets of types that devices compute with. -/

@[expose] public section
namespace Hone

/-- The types of an array's elements. -/
class inductive Element : Type → Type
  | f32 : Element Float32
  | f64 : Element Float

instance : Element Float32 := .f32
instance : Element Float := .f64

/-- The wrapping integers. -/
inductive Word : Type → Type
  | u32 : Word UInt32
  | u64 : Word UInt64

/-- The types of a kernel's values. -/
inductive Ty : Type → Type
  | f32 : Ty Float32
  | f64 : Ty Float
  | u32 : Ty UInt32
  | u64 : Ty UInt64
  | nat : Ty Nat
  | bool : Ty Bool

namespace Element

def ty : Element α → Ty α
  | .f32 => .f32
  | .f64 => .f64

/-- The one of two things that is for this type. -/
@[macro_inline] def choose {motive : Type → Type} (single : motive Float32) (double : motive Float) :
    Element α → motive α
  | .f32 => single
  | .f64 => double

variable [e : Element α]

/-! Arithmetic for statements about either type. `simp` turns it into the usual operators. -/

def zero : α := e.choose (motive := id) (0 : Float32) (0 : Float)
def add : α → α → α := e.choose (motive := fun α => α → α → α) Float32.add Float.add
def sub : α → α → α := e.choose (motive := fun α => α → α → α) Float32.sub Float.sub
def mul : α → α → α := e.choose (motive := fun α => α → α → α) Float32.mul Float.mul
def abs : α → α := e.choose (motive := fun α => α → α) Float32.abs Float.abs
def beq : α → α → Bool := e.choose (motive := fun α => α → α → Bool) Float32.beq Float.beq

@[simp] theorem zero_f32 : (zero : Float32) = 0 := rfl
@[simp] theorem zero_f64 : (zero : Float) = 0 := rfl
@[simp] theorem add_f32 : @add Float32 _ = (· + ·) := rfl
@[simp] theorem add_f64 : @add Float _ = (· + ·) := rfl
@[simp] theorem sub_f32 : @sub Float32 _ = (· - ·) := rfl
@[simp] theorem sub_f64 : @sub Float _ = (· - ·) := rfl
@[simp] theorem mul_f32 : @mul Float32 _ = (· * ·) := rfl
@[simp] theorem mul_f64 : @mul Float _ = (· * ·) := rfl
@[simp] theorem abs_f32 : @abs Float32 _ = Float32.abs := rfl
@[simp] theorem abs_f64 : @abs Float _ = Float.abs := rfl
@[simp] theorem beq_f32 : @beq Float32 _ = (· == ·) := rfl
@[simp] theorem beq_f64 : @beq Float _ = (· == ·) := rfl

end Element

/-- The name in Hone. A `Nat` is a `u64` where it is known to fit. -/
def Ty.name : Ty α → String
  | .f32 => "f32" | .f64 => "f64" | .u32 => "u32" | .u64 | .nat => "u64" | .bool => "bool"

/-- The `hone_dtype`. -/
def Ty.code : Ty α → UInt8
  | .f32 => 9 | .f64 => 10 | .u32 => 7 | .u64 | .nat => 8 | .bool => 0

def Ty.toBits : Ty α → α → UInt64
  | .f32, x => x.toBits.toUInt64
  | .f64, x => x.toBits
  | .u32, x => x.toUInt64
  | .u64, x => x
  | .nat, x => x.toUInt64
  | .bool, x => x.toUInt64

def Element.ofBits : Element α → UInt64 → α
  | .f32, bits => Float32.ofBits bits.toUInt32
  | .f64, bits => Float.ofBits bits

end Hone
