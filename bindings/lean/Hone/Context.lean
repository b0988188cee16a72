module

/-! The process's device, its counters and its profile. -/

public section
namespace Hone

/-- Opens `auto`, `ref`, `cpu`, `cuda[:N]` or `opencl[:N]`. It fails if another device is already in use. -/
@[extern "hone_lean_open"] opaque openDevice (name : @& String) : IO Unit

/-- Opens the default device unless one is open, as the first array would, but with an exception if that fails. -/
@[extern "hone_lean_open_default"] opaque openDefault : IO Unit

/-- The name of the device in use. -/
@[extern "hone_lean_device"] opaque device : IO String

/-- Computes every live array and scalar, and waits for the device. -/
@[extern "hone_lean_sync"] opaque sync : IO Unit

/-- Whether each copy that sharing forces is reported on standard error. -/
@[extern "hone_lean_trace_copies"] opaque traceCopies (on : Bool := true) : IO Unit

structure Stats where
  launches : Nat
  compiles : Nat
  /-- Arrays copied because they were shared when written. -/
  copies : Nat
  allocations : Nat
  uploads : Nat
  downloads : Nat
  deriving Repr, Inhabited

/-- The counters since the device was opened. -/
@[extern "hone_lean_stats"] opaque stats : IO Stats

namespace Profile

/-- Starts a capture, or continues the one that was stopped. -/
@[extern "hone_lean_profile_start"] opaque start : IO Unit
/-- Waits for the device and stops recording. -/
@[extern "hone_lean_profile_stop"] opaque stop : IO Unit
@[extern "hone_lean_profile_clear"] opaque clear : IO Unit
@[extern "hone_lean_profile_mark"] opaque mark (name : @& String) : IO Unit
/-- Writes a Chrome trace if `path` ends in .json, the viewer's page if in .html, else CSV. -/
@[extern "hone_lean_profile_dump"] opaque dump (path : @& System.FilePath) : IO Unit

end Profile
end Hone
