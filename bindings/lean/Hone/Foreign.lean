module

/-! The functions of `c/value.c`. They are `unsafe`, since nothing here tracks a value's type. -/

public section
namespace Hone.Internal

private opaque valueType : NonemptyType.{0}

/-- A `hone_value` in a Lean object. -/
def Value : Type := valueType.type

instance : Nonempty Value := by exact valueType.property

namespace Value

@[extern "hone_lean_scalar", never_extract] unsafe opaque scalar (dtype : UInt8) (bits : UInt64) : Value
@[extern "hone_lean_bits"] unsafe opaque bits (scalar : @& Value) : UInt64
@[extern "hone_lean_size"] unsafe opaque size (array : @& Value) : UInt64
@[extern "hone_lean_call"] unsafe opaque call (source : @& String) (arguments : Array Value) : Value
@[extern "hone_lean_get"] unsafe opaque get (array : @& Value) (index : UInt64) : Value
@[extern "hone_lean_set"] unsafe opaque set (array : Value) (index : UInt64) (item : Value) : Value
@[extern "hone_lean_push"] unsafe opaque push (array item : Value) : Value
@[extern "hone_lean_slice"] unsafe opaque slice (array : Value) (start stop : UInt64) : Value
@[extern "hone_lean_reserve"] unsafe opaque reserve (array : Value) (capacity : UInt64) : Value
@[extern "hone_lean_copy"] unsafe opaque copy (array : @& Value) : Value
@[extern "hone_lean_equal"] unsafe opaque equal (a b : @& Value) : Value
@[extern "hone_lean_of_array", never_extract] unsafe opaque ofArray (dtype : UInt8) (boxes : @& Array NonScalar) : Value
@[extern "hone_lean_to_array"] unsafe opaque toArray (array : @& Value) : Array NonScalar
@[extern "hone_lean_of_float_array"] unsafe opaque ofFloatArray (array : @& FloatArray) : Value
@[extern "hone_lean_to_float_array"] unsafe opaque toFloatArray (array : @& Value) : FloatArray

@[extern "hone_lean_unsafe_map"]
unsafe opaque unsafeMap (expression : @& String) (array : Value) (names : @& Array String) (context : Array Value) :
    Value

end Value
end Hone.Internal
