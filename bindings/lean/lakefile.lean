import Lake
open Lake DSL System

package hone where
  testDriver := "tests"
  -- The Lean code only describes work, and gcc 12 takes minutes to optimise it.
  moreLeancArgs := #["-O0"]

/-- The C library and the shim. CMake decides what is out of date. -/
target shim pkg : Dynlib := Job.async do
  let folder := pkg.buildDir / "c"
  let path := folder / nameToSharedLib "hone_lean"
  -- A conda environment hides the system's compiler behind one for an older C library.
  let compiler := if ← FilePath.pathExists "/usr/bin/cc" then "/usr/bin/cc" else "cc"
  let env := #["CFLAGS", "CPPFLAGS", "LDFLAGS", "LD_LIBRARY_PATH"].map (·, none)
  let settings := #[s!"-DCMAKE_C_COMPILER={compiler}", s!"-DLEAN_INCLUDE_DIR={← getLeanIncludeDir}"]
  proc (quiet := true) { cmd := "cmake", env, args := #["-S", pkg.dir.toString, "-B", folder.toString] ++ settings }
  let jobs := (← IO.getEnv "CMAKE_BUILD_PARALLEL_LEVEL").getD "8"
  proc (quiet := true) { cmd := "cmake", env, args := #["--build", folder.toString, "--parallel", jobs] }
  addTrace (← computeTrace path)
  return { path, name := "hone_lean" }

@[default_target]
lean_lib Hone where
  precompileModules := true
  moreLinkLibs := #[shim]

lean_lib Examples
lean_lib Tests

lean_exe tests where
  root := `Tests.Main

lean_exe profile where
  root := `Examples.Profile

lean_exe oscillator where
  root := `Examples.Oscillator

lean_exe bench where
  root := `Examples.Bench
