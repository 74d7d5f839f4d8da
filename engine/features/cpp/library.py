"""The C++ standard library: the names that it declares, and the headers that a program needs for them."""

from baserate.engine.features.cpp.lexer import KEYWORDS, Directive, word_set

# Member names can appear without a dot, in macros such as `#define pb push_back`.
_NEED_NO_HEADER = (KEYWORDS - {"typeid"}) | {"std", "first", "second", "push_back", "emplace_back", "pop_back"}
_BUILTIN_PREFIXES = ("__builtin_", "__int128", "__typeof", "__attribute", "__func__", "__LINE__", "__FILE__")


def header_of(include: Directive) -> str:
    name = include.name.strip('<>"')
    return C_NAMES.get(name, name)


def is_unknown_header(include: Directive) -> bool:
    """Whether this is not a known standard header. Such a header may use anything defined before it."""
    return header_of(include) not in DECLARES and header_of(include) != ALL_HEADERS


def unused_headers(includes: list[Directive], used: set[str], declared: set[str]) -> list[Directive]:
    """Return the includes that can be removed.

    `used` holds the words in the code that is kept, and `declared` the names that the program may declare itself.
    """
    headers = [header_of(include) for include in includes]
    kept = {header for header in headers if header not in DECLARES or DECLARES[header] & used}
    is_one_branch = len({include.branch for include in includes}) == 1
    always_included = [header_of(include) for include in includes if is_one_branch or not include.branch]
    if ALL_HEADERS not in always_included:
        for word in sorted(used.difference(*(DECLARES.get(header, ()) for header in always_included))):
            if providers := [header for header in always_included if word in TRANSITIVE_NAMES.get(header, ())]:
                kept.add(next((header for header in providers if header in kept), providers[0]))
            elif word not in declared and not _needs_no_header(word):
                return []  # an unknown name could come from any header, so keep them all
    return [include for include, header in zip(includes, headers, strict=True) if header not in kept]


def _needs_no_header(word: str) -> bool:
    return word in _NEED_NO_HEADER or word.startswith(_BUILTIN_PREFIXES)


_MATHS = word_set(
    """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf exp exp2 expm1 fabs fdim floor fma fmax
    fmin fmod frexp hypot ldexp lgamma llrint llround log log10 log1p log2 lrint lround modf nan nearbyint nextafter pow
    remainder rint round sin sinh sqrt tan tanh tgamma trunc"""
)
_DECLARES = {
    "algorithm": """adjacent_find all_of any_of binary_search clamp copy copy_backward copy_if copy_n count count_if
        equal equal_range fill fill_n find find_end find_first_of find_if find_if_not for_each generate generate_n
        includes inplace_merge is_heap is_permutation is_sorted iter_swap lexicographical_compare lower_bound make_heap
        max max_element merge min min_element minmax minmax_element mismatch next_permutation none_of nth_element
        partial_sort partition partition_point pop_heap prev_permutation push_heap random_shuffle remove remove_if
        replace replace_if reverse reverse_copy rotate search set_difference set_intersection set_symmetric_difference
        set_union shuffle sort sort_heap stable_partition stable_sort swap_ranges transform unique upper_bound __gcd
        __lg""",
    "array": "array",
    "atomic": "atomic atomic_bool atomic_flag atomic_int",
    "bitset": "bitset",
    "cassert": "assert",
    "cctype": """isalnum isalpha isblank iscntrl isdigit isgraph islower isprint ispunct isspace isupper isxdigit
        tolower toupper""",
    "cerrno": "errno EDOM ERANGE",
    "cfloat": "DBL_EPSILON DBL_MAX DBL_MIN FLT_EPSILON FLT_MAX FLT_MIN LDBL_EPSILON LDBL_MAX LDBL_MIN",
    "chrono": "chrono",
    "climits": """CHAR_BIT CHAR_MAX CHAR_MIN INT_MAX INT_MIN LLONG_MAX LLONG_MIN LONG_LONG_MAX LONG_MAX LONG_MIN
        SHRT_MAX UINT_MAX ULLONG_MAX ULONG_MAX""",
    "clocale": "setlocale LC_ALL",
    "cmath": " ".join(name + suffix for name in _MATHS for suffix in ("", "f", "l"))
    + " abs isfinite isinf isnan signbit HUGE_VAL INFINITY NAN M_E M_PI M_PI_2 M_PIl M_SQRT2",
    "complex": "complex",
    "condition_variable": "condition_variable",
    "csetjmp": "jmp_buf longjmp setjmp",
    "csignal": "raise signal SIGABRT SIGINT SIGSEGV",
    "cstdarg": "va_arg va_end va_list va_start",
    "cstddef": "NULL nullptr_t offsetof ptrdiff_t size_t",
    "cstdint": """int8_t int16_t int32_t int64_t intmax_t intptr_t uint8_t uint16_t uint32_t uint64_t uintmax_t
        uintptr_t INT32_MAX INT32_MIN INT64_MAX INT64_MIN SIZE_MAX UINT32_MAX UINT64_MAX""",
    "cstdio": """EOF FILE fclose feof fflush fgetc fgets fopen fprintf fputc fputs fread freopen fscanf fseek fwrite
        getc getchar getchar_unlocked gets perror printf putc putchar puts remove rename scanf setbuf setvbuf snprintf
        sprintf sscanf stderr stdin stdout ungetc vfprintf vprintf""",
    "cstdlib": """abort abs atexit atof atoi atol atoll bsearch calloc div exit free getenv labs llabs lldiv malloc
        qsort rand realloc srand strtod strtol strtoll strtoull system EXIT_FAILURE EXIT_SUCCESS RAND_MAX""",
    "cstring": """memchr memcmp memcpy memmove memset strcat strchr strcmp strcpy strlen strncmp strncpy strrchr strstr
        strtok""",
    "ctime": "clock clock_t difftime localtime time time_t CLOCKS_PER_SEC",
    "deque": "deque",
    "exception": "exception terminate",
    "forward_list": "forward_list",
    "fstream": "filebuf fstream ifstream ofstream",
    "functional": """bind cref equal_to function greater greater_equal hash less less_equal minus multiplies
        placeholders plus ref""",
    "initializer_list": "initializer_list",
    "iomanip": "resetiosflags setbase setfill setiosflags setprecision setw",
    "ios": "boolalpha dec fixed hex ios ios_base left noskipws oct right scientific showpoint streamsize",
    "iostream": "cerr cin clog cout wcin wcout",
    "istream": "iostream istream ws",
    "iterator": """advance back_inserter begin distance end front_inserter inserter istream_iterator iterator_traits
        next ostream_iterator prev rbegin rend reverse_iterator""",
    "limits": "numeric_limits",
    "list": "list",
    "locale": "locale use_facet",
    "map": "map multimap",
    "memory": "allocator make_shared make_unique shared_ptr unique_ptr weak_ptr",
    "mutex": "lock_guard mutex unique_lock",
    "new": "bad_alloc new nothrow",
    "numeric": "accumulate adjacent_difference gcd inner_product iota lcm partial_sum",
    "ostream": "endl ends flush ostream",
    "queue": "priority_queue queue",
    "random": """bernoulli_distribution default_random_engine mt19937 mt19937_64 normal_distribution random_device
        uniform_int_distribution uniform_real_distribution""",
    "regex": "regex regex_match regex_replace regex_search smatch",
    "set": "multiset set",
    "sstream": "istringstream ostringstream stringstream",
    "stack": "stack",
    "stdexcept": "domain_error invalid_argument logic_error out_of_range overflow_error runtime_error",
    "streambuf": "streambuf",
    "string": "basic_string getline stod stoi stol stold stoll stoul stoull string to_string wstring",
    "thread": "this_thread thread",
    "tuple": "get ignore make_tuple tie tuple tuple_element tuple_size",
    "type_traits": "common_type conditional decay enable_if is_integral is_same remove_reference",
    "typeinfo": "type_info typeid",
    "unordered_map": "unordered_map unordered_multimap",
    "unordered_set": "unordered_multiset unordered_set",
    "utility": "declval forward make_pair move pair swap",
    "valarray": "valarray",
    "vector": "vector",
}
DECLARES = {header: word_set(names) for header, names in _DECLARES.items()}
_FROM_C = word_set(
    "assert ctype errno float limits locale math setjmp signal stdarg stddef stdint stdio stdlib string time"
)
C_NAMES = {f"{name}.h": f"c{name}" for name in _FROM_C}
ALL_HEADERS = "bits/stdc++.h"


def _names(headers: str, more: str = "") -> frozenset[str]:
    return word_set(more).union(*(DECLARES[header] for header in headers.split()))


# Names that a header provides indirectly, because GCC's version of it includes other headers.
_BASICS = _names("utility initializer_list new", "NULL size_t max min fill fill_n copy equal")
_STREAMS = _BASICS | _names("ios istream ostream string cstdio cstdlib cctype", "greater less int64_t")
TRANSITIVE_NAMES = {
    **dict.fromkeys(("iostream", "fstream", "sstream"), _STREAMS),
    **dict.fromkeys(("vector", "map", "set", "deque"), _BASICS | {"greater", "less", "begin", "end"}),
    **dict.fromkeys(("cstdio", "cstdlib", "cstring", "ctime"), frozenset({"NULL", "size_t"})),
    "algorithm": _BASICS,
    "queue": _BASICS | {"vector", "deque", "greater", "less"},
    "string": _BASICS,
}

# After `::`, these are class members, so they need no header beyond the class's own.
MEMBERS = word_set(
    """app binary const_iterator const_reverse_iterator digits10 epsilon floatfield in infinity iterator lowest npos out
    size_type sync_with_stdio type value value_type"""
)
# Functions that may be called implicitly, through argument-dependent lookup (ADL).
ADL_FUNCTIONS = frozenset({"begin", "end", "get", "swap", "iter_swap", "hash_value"})
# Methods that the standard library may call on a program's own types.
CALLED_BY_THE_LIBRARY = ADL_FUNCTIONS | word_set(
    """allocate back cbegin cend construct data deallocate destroy emplace_back empty front insert lock max max_size min
    now pop_back pop_front push_back push_front rbegin rend size try_lock unlock assign compare copy eq find length lt
    move generate"""
)
