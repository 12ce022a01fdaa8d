"""The rows of the standard library, and of small libraries for settings and progress."""

from tracing.frameworks.rows import ANY, Footprint, rows

_LOGGER = "_cache disable disabled level loggerDict manager parent propagate"
ENVIRONMENT = Footprint("_data decodevalue encodekey", (dict,))

FUNCTIONS = [
    *rows("builtins", "pure", "abs", saved=1, fresh=True),
    *rows("builtins", "pure", "complex divmod round", saved=2),
    *rows("builtins", "pure", "pow", saved=2, stored_as="power"),
    *rows("builtins", "pure", "bin chr hex ord"),
    *rows("math", "pure", """
        acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh degrees erf erfc exp exp2
        expm1 fabs floor fmod gamma hypot isclose isfinite isinf isnan lgamma log log10 log1p log2
        pow radians sin sinh sqrt tan tanh trunc
    """, saved=ANY),
    *rows("math", "pure", "fsum prod", saved=ANY, consumes=True),
    *rows("math", "pure", "comb dist factorial gcd isqrt lcm ldexp remainder"),
    *rows("statistics", "pure", """
        fmean geometric_mean mean median pstdev pvariance stdev variance
    """, consumes=True),
    *rows("json", "pure", "dumps", formats=True),
    *rows("datetime", "pure", "date datetime datetime.fromtimestamp timedelta"),
    *rows("posixpath", "pure", "basename dirname join"),
    *rows("re", "pure", "sub"),

    *rows("time", "clock", """
        monotonic monotonic_ns perf_counter perf_counter_ns time time_ns
    """, saved=0),
    *rows("time", "clock", "asctime ctime gmtime localtime process_time strftime"),
    *rows("datetime", "clock", "date.today datetime.now datetime.utcnow"),
    *rows("os", "clock", "getpid"),

    *rows("logging", "reader", "Logger.isEnabledFor getLogger",
          footprint=Footprint(_LOGGER, (dict,), deep=True)),
    *rows("os", "reader", "_Environ.__getitem__", footprint=ENVIRONMENT),
    *rows("omegaconf", "reader", "DictConfig.__getattr__ DictConfig.__getitem__",
          footprint=Footprint("_content _metadata _parent _val", (dict, list), deep=True)),
    *rows("ml_collections", "reader", "ConfigDict.__getattr__ ConfigDict.__getitem__",
          footprint=Footprint("_fields _ops _value", (dict, list), deep=True)),

    *rows("dataclasses", "walker", "asdict astuple"),
    *rows("attr", "walker", "asdict astuple"),
    *rows("attrs", "walker", "asdict astuple"),
    *rows("contextlib", "mode", "nullcontext", saved=0),

    *rows("logging", "output", """
        critical debug error exception fatal info warning Logger.critical Logger.debug Logger.error
        Logger.exception Logger.fatal Logger.info Logger.warning
    """),
    *rows("tqdm.std", "output", "tqdm.set_description tqdm.set_postfix tqdm.set_postfix_str"),

    *rows("builtins", "transparent", """
        all any enumerate filter frozenset iter map next range reversed set slice zip
    """),
    *rows("collections", "transparent", "deque"),
    *rows("functools", "transparent", "partial reduce"),
    *rows("itertools", "transparent", """
        accumulate chain combinations islice pairwise product starmap zip_longest
    """),
    *rows("operator", "transparent", "add attrgetter itemgetter mul sub truediv"),
    *rows("types", "transparent", "SimpleNamespace"),
]  # fmt: skip

_DICT_CHANGES = "__delitem__ __setitem__ clear update"
MEMBERS = [
    *rows("builtins", "method", "bit_length is_integer", saved=0),
    *rows("builtins", "method", "conjugate decode hex"),
    *rows("builtins", "method", """
        center format ljust lower lstrip replace rjust rstrip strip upper zfill
    """, formats=True),
    *rows("datetime", "method", "date replace timestamp total_seconds"),
    *rows("datetime", "method", "isoformat strftime", formats=True),
    *rows("datetime", "attribute", "day hour microsecond microseconds minute month second year"),
    *rows("builtins", "attribute", """
        __class__ days name parent seconds start stem step stop suffix
    """),

    # Of any container. `numel` is for the tuple that is a tensor's shape.
    *rows("container", "method", "copy items keys values", saved=0),
    *rows("container", "method", "count index", saved=1),
    *rows("container", "method", "get numel"),
    *rows("Variable", "method", "numpy", saved=0),
    *rows("Variable", "changing", "assign assign_add assign_sub", saved=1),
    *rows("list", "changing", "__delitem__ __setitem__ append clear extend insert"),
    *rows("deque", "changing", "__delitem__ append appendleft clear extend"),
    *rows("dict", "changing", _DICT_CHANGES),
    *rows("OrderedDict", "changing", _DICT_CHANGES),
    *rows("defaultdict", "changing", _DICT_CHANGES),
    *rows("Counter", "changing", "__setitem__ clear"),
    *rows("set", "changing", "add clear discard"),
]  # fmt: skip

ATOMS = {
    "builtins": "bytes range slice type",
    "types": "EllipsisType GenericAlias NoneType UnionType",
    "typing": "TypeVar _BaseGenericAlias _SpecialForm",
    "enum": "Enum",
    "pathlib": "PurePath",
    "datetime": "date timedelta timezone",
}
