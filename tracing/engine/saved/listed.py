"""The library operations that a saved function may use. These names are stored: remove none.

The list is apart from the recorder's, because it must hold against a file from a stranger. Nothing
here calls an argument, opens a file, gives uninitialised memory or writes to an argument.
"""

ANY = 1 << 16


def _table(groups: dict[int, str]) -> dict[str, int]:
    return {name: count for count, names in groups.items() for name in names.split()}


# Each name has the most positional arguments that it may get. For NumPy that stops short of `out`.
_NUMPY = _table({
    1: """
        abs absolute arccos arcsin arctan argwhere atleast_1d atleast_2d atleast_3d bool_ cbrt ceil
        column_stack conj copy cos cosh deg2rad dstack exp exp2 expm1 fabs flatnonzero fliplr flipud
        float16 float32 float64 floor hstack imag int16 int32 int64 int8 isfinite isinf isnan
        isscalar linalg.det linalg.eigvals linalg.eigvalsh linalg.inv linalg.slogdet log log10 log1p
        log2 logical_not nan_to_num ndim negative nonzero rad2deg real reciprocal rint shape sign
        sin sinh sqrt square tan tanh trunc uint16 uint32 uint64 uint8 unique vstack
    """,
    2: """
        add all amax amin angle any arctan2 argmax argmin argsort around array array_equal
        asanyarray asarray ascontiguousarray broadcast_to concatenate corrcoef count_nonzero cov
        cross diag divide dot equal expand_dims flip floor_divide fmax fmin greater greater_equal
        hypot identity inner isin kron less less_equal linalg.cond linalg.matrix_rank logaddexp
        logical_and logical_or logical_xor matmul max maximum median min minimum mod multiply
        nanargmax nanargmin nanmax nanmedian nanmin not_equal ones ones_like outer polyval power ptp
        ravel reshape round size sort squeeze stack subtract tile transpose tril triu vdot zeros
        zeros_like
    """,
    3: """
        append argpartition array_split average bincount clip convolve cumprod cumsum delete diff
        digitize eye full full_like histogram histogram2d interp linalg.norm linalg.svd linspace
        logspace mean moveaxis nanmean nanpercentile nanquantile nanstd nansum nanvar pad partition
        percentile polyfit prod quantile repeat roll rot90 searchsorted split std sum swapaxes take
        take_along_axis tensordot var where
    """,
    4: "allclose arange diagonal insert isclose trace",
    ANY: "einsum gradient meshgrid",
})  # fmt: skip
_TORCH_SHARED = """
    abs acos add all allclose amax amin aminmax any argmax argmin argsort asin atan atan2 bincount
    bmm broadcast_to ceil chunk clamp clamp_max clamp_min clip clone corrcoef cos count_nonzero cov
    cumprod cumsum det detach diag diagonal diff dist div dot eq equal erf exp expm1 flatten flip
    floor gather ge gt histc index_select is_complex is_floating_point isclose isfinite isinf isnan
    kthvalue le lerp log log10 log1p log2 log_softmax logical_and logical_not logical_or logsumexp
    lt masked_fill masked_select matmul max maximum mean median min minimum mm moveaxis movedim mul
    mv nan_to_num nanmean nanmedian nanquantile nansum narrow ne neg nonzero numel outer permute pow
    prod quantile ravel reciprocal relu remainder repeat_interleave reshape roll round rsqrt sigmoid
    sign sin softmax sort split sqrt square squeeze std sub sum swapaxes t tan tanh tile topk trace
    transpose tril triu trunc unbind unique unsqueeze var where
"""
_TORCH = """
    arange as_tensor cat cdist concat einsum eye from_numpy full full_like hstack is_tensor
    linalg.matrix_norm linalg.norm linalg.svdvals linalg.vector_norm linspace ones ones_like stack
    std_mean tensor var_mean vstack zeros zeros_like nn.functional.avg_pool2d
    nn.functional.binary_cross_entropy nn.functional.binary_cross_entropy_with_logits
    nn.functional.cosine_similarity nn.functional.cross_entropy nn.functional.interpolate
    nn.functional.kl_div nn.functional.l1_loss nn.functional.log_softmax nn.functional.logsigmoid
    nn.functional.mse_loss nn.functional.nll_loss nn.functional.one_hot nn.functional.pad
    nn.functional.sigmoid nn.functional.smooth_l1_loss nn.functional.softmax nn.functional.softplus
    nn.functional.tanh
"""
_JAX = """
    block_until_ready device_get lax.rsqrt lax.stop_gradient lax.top_k nn.log_sigmoid nn.log_softmax
    nn.logsumexp nn.one_hot nn.relu nn.sigmoid nn.softmax nn.softplus
"""
_MATH = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh degrees erf erfc exp exp2
    expm1 fabs floor fmod fsum gamma hypot isclose isfinite isinf isnan lgamma log log10 log1p log2
    pow prod radians sin sinh sqrt tan tanh trunc
"""

# By module. An op's stored name is the module's, a dot and its own.
FUNCTIONS: dict[str, dict[str, int]] = {
    "math": _table({ANY: _MATH}),
    "numpy": _NUMPY,
    "torch": _table({ANY: _TORCH_SHARED + _TORCH, 4: "norm nn.functional.normalize"}),
    "jax": _table({ANY: _JAX}),
    "jax.numpy": _NUMPY,
}
CLOCKS = "monotonic monotonic_ns perf_counter perf_counter_ns time time_ns"

_ARRAY_METHODS = _table({
    0: "conj copy flatten nonzero ravel tobytes tolist",
    1: "all any argmax argmin argsort astype dot max min round squeeze view",
    2: "clip cumprod cumsum mean prod repeat std sum swapaxes take var",
    3: "diagonal trace",
    ANY: "item reshape transpose",
})  # fmt: skip
_TENSOR_METHODS = """
    bfloat16 bool contiguous cpu dim double element_size expand expand_as float half int item long
    ndimension nelement new_ones new_zeros norm numpy repeat reshape_as size to tolist type_as
    unfold view view_as
"""
# By what the receiver turns out to be when the function is called.
METHODS: dict[str, dict[str, int]] = {
    "numpy": _ARRAY_METHODS | {"is_integer": 0},
    "jax": _ARRAY_METHODS | {"block_until_ready": 0, "sort": 1},
    "torch": _table({ANY: _TORCH_SHARED + _TENSOR_METHODS}),
    "int": {"bit_length": 0, "is_integer": 0},
    "float": {"is_integer": 0},
    "dict": {"copy": 0, "items": 0, "keys": 0, "values": 0},
    "list": {"copy": 0, "count": 1, "index": 1},
    "tuple": {"count": 1, "index": 1},
    "Variable": {"numpy": 0},
}
ATTRIBUTES = (
    "T device dtype grad imag is_cuda itemsize mT nbytes ndim real requires_grad shape size"
)
KEYWORDS = """
    a_max a_min abs_tol align_corners alpha atol axes axis beta bins compute_uv constant_values
    correction ddof decimals default density descending device diagonal dim dims dtype end_dim
    endpoint eps equal_nan fill_value full_matrices ignore_index indexing interpolation k keepdim
    keepdims kernel_size label_smoothing largest max method min minlength mode n nan ndigits ndmin
    neginf non_blocking num num_classes ord p posinf q range reduction rel_tol repeats reps
    return_counts reverse rounding_mode rowvar rtol scale_factor shape shift side size sorted start
    start_dim steps stride unbiased value weight weights
"""

DTYPES = """
    bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 bfloat16 float16 float32 float64
    complex64 complex128
"""
MODES = "contextlib.nullcontext numpy.errstate torch.enable_grad torch.inference_mode torch.no_grad"
ERROR_KINDS = "all divide invalid over under"
ERROR_HANDLINGS = "ignore raise warn"
