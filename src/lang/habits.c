// The Hone spellings of names from NumPy, Python and C, for messages.
#include <string.h>

#include "lang/ast.h"

typedef struct habit {
  const char *names; // each between spaces
  const char *advice;
} habit;

static const habit names[] = {
    {" np numpy jnp math torch cp ", "functions need no module: write `sum(x)` for `np.sum(x)`"},
    {" zeros zeros_like empty empty_like calloc malloc ", "write `fill(n, 0.0)`, or `fill(h, w, 0.0)`"},
    {" ones ones_like ", "write `fill(n, 1.0)`"},
    {" full full_like ", "write `fill(n, value)`"},
    {" arange range ", "write `iota(n)`, or in a loop `0..n`"},
    {" array asarray ", "an array is `[1, 2, 3]`"},
    {" eye identity ", "write `tabulate(n, n, (i, j) => f64(i == j))`"},
    {" where ", "write `select(condition, a, b)`"},
    {" nonzero flatnonzero ", "write `iota(n)[mask]`"},
    {" count_nonzero ", "write `sum(mask)`"},
    {" clip ", "write `clamp(x, low, high)`"},
    {" concatenate vstack hstack append ", "write `concat(a, b)`, or `concat(a, b, axis=1)`"},
    {" amax ", "write `maximum(x)`"},
    {" amin ", "write `minimum(x)`"},
    {" std ", "write `stddev(x)`"},
    {" average ", "write `mean(x)`"},
    {" product ", "write `prod(x)`"},
    {" cumprod ", "write `scan(x, 1, (a, b) => a * b)`"},
    {" diff ", "write `x[1..] - x[..end - 1]`"},
    {" bincount ", "write `histogram(keys, bins)`"},
    {" ravel flatten ", "write `reshape(x, -1)`"},
    {" swapaxes moveaxis permute ", "write `transpose(x, 0, 2, 1)`"},
    {" newaxis None expand_dims ", "a new axis is `x[.., new]`"},
    {" shape size sizeof ", "write `len(x)` or `len(x, axis=1)`, or name the sizes, as in `x: f64[h, w]`"},
    {" copy ", "arrays are values, so `var y = x;` is a copy"},
    {" sorted ", "write `sort(x)`"},
    {" reversed ", "write `flip(x)`, or in a loop `n - 1..-1 by -1`"},
    {" power square ", "write `x ** 2`"},
    {" arcsin arccos arctan arctan2 arcsinh arccosh arctanh ", "write `asin`, `acos`, `atan2` and so on"},
    {" sqrtf expf logf powf sinf cosf tanf tanhf floorf ceilf ", "the name without the `f` takes either float"},
    {" fabs fabsf absolute ", "write `abs(x)`"},
    {" fmax fmaxf fmin fminf ", "write `max(a, b)` or `min(a, b)`"},
    {" fmod remainder ", "write `a % b`, or `mod(a, b)` for the divisor's sign"},
    {" rint ", "write `round(x)`"},
    {" real imag ", "write `z.re` and `z.im`"},
    {" logical_and logical_or logical_not ", "write `&`, `|` and `!`"},
    {" fft ifft rfft irfft fft2 ifft2 rfft2 irfft2 fftn ifftn fftfreq rfftfreq fftshift ",
     "it is in `import \"std:fft\";`"},
    {" solve det slogdet cholesky lu qr lstsq eigh eigvalsh norm inverse ", "it is in `import \"std:linalg\";`"},
    {" inv ", "write `inverse(a)`, after `import \"std:linalg\";`"},
    {" uniform normal exponential permutation ", "it is in `import \"std:random\";`"},
    {" convolve correlate fftconvolve sosfilt butter stft resample ", "it is in `import \"std:signal\";`"},
    {" unique unique_counts unique_inverse segment_sum ", "it is in `import \"std:segments\";`"},
    {" csr cg bicgstab Csr ", "it is in `import \"std:sparse\";`"},
    {" True False ", "write `true` and `false`"},
    {" M_PI PI ", "write `pi`"},
    {" INFINITY Inf Infinity NAN NaN ", "write `inf` and `nan`"},
    {" printf ", "write `print(\"text\", x)`"},
    {" float double float32 float64 ", "the floats are `f32` and `f64`"},
    {" int long unsigned size_t usize int8 int16 int32 int64 uint8 uint16 uint32 uint64 ",
     "the integers are `i8` to `i64`, and `u8` to `u64`"},
    {" complex64 complex128 ", "the complex numbers are `c64` and `c128`"},
    {" threadIdx blockIdx blockDim gridDim ", "write `thread`, `block`, `block_size` and `grid_size`"},
    {" __syncthreads ", "write `barrier()`"},
    {" atomicAdd ", "write `atomic_add(x[i], v)`"},
};

static const habit fields[] = {
    {" T ", "write `transpose(x)`"},
    {" max ", "write `maximum(x)`"},
    {" min ", "write `minimum(x)`"},
    {" var ", "write `variance(x)`"},
    {" astype ", "a conversion is a call, as in `f32(x)`"},
    {" length ", "write `len(x)`"},
};

static const char *advice_among(const habit *habits, size_t count, const char *name) {
  for (size_t i = 0; i < count; i++)
    for (const char *at = habits[i].names + 1; (at = strstr(at, name)); at++)
      if (at[-1] == ' ' && at[strlen(name)] == ' ') return habits[i].advice;
  return NULL;
}

const char *advice_on_name(const char *name) { return advice_among(names, COUNT_OF(names), name); }

const char *advice_on_field(const char *name) {
  const char *advice = advice_among(fields, COUNT_OF(fields), name);
  return advice ? advice : advice_on_name(name);
}
