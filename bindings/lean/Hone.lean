module
public import Hone.Blas
public import Hone.Context
public import Hone.Plan
