"""Split C and C++ gadgets into tokens, and replace the names that programmers chose.

A gadget is a few lines cut from a program, often in mid-statement, so a parser would reject it.
String and character literals are kept, with ␣ for each whitespace character.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

_KEYWORDS = """
    alignas alignof asm auto bool break case catch char class const const_cast constexpr continue decltype default
    define delete do double dynamic_cast else enum explicit extern false float for friend goto if include inline int
    long mutable namespace new noexcept nullptr operator private protected public register reinterpret_cast restrict
    return short signed sizeof static static_cast struct switch template this throw true try typedef typeid typename
    union unsigned using virtual void volatile wchar_t while
"""
_TYPES_AND_CONSTANTS = """
    NULL EOF FILE size_t ssize_t ptrdiff_t off_t va_list int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t
    uint64_t stdin stdout stderr errno std cin cout cerr
"""
_MEMORY = """
    alloca _alloca ALLOCA malloc calloc realloc free memchr memcmp memcpy memccpy memmove memset bcopy bzero wmemchr
    wmemcmp wmemcpy wmemmove wmemset memcpy_s memmove_s mmap munmap shmget shmat shmdt CopyMemory MoveMemory ZeroMemory
"""
_STRINGS = """
    strcat strncat strlcat strcpy strncpy strlcpy stpcpy strdup strndup strlen strnlen strcmp strncmp strcasecmp
    strncasecmp strchr strrchr strstr strspn strcspn strpbrk strtok strtok_r strsep strerror strcpy_s strncpy_s strcat_s
    strncat_s wcscat wcsncat wcscpy wcsncpy wcsdup wcslen wcscmp wcsncmp wcschr wcsrchr wcsstr wcstok mbstowcs wcstombs
    lstrcat lstrcpy lstrcpyn lstrlen _tcscat _tcscpy _tcsncpy _tcslen _mbscpy _mbscat MultiByteToWideChar
    WideCharToMultiByte atoi atol atoll atof strtol strtoll strtoul strtoull strtod isalnum isalpha isascii isdigit
    islower isprint isspace isupper isxdigit iswxdigit tolower toupper
"""
_INPUT_AND_OUTPUT = """
    printf fprintf sprintf snprintf _snprintf SNPRINTF asprintf vprintf vfprintf vsprintf vsnprintf _vsnprintf vasprintf
    wprintf fwprintf swprintf _snwprintf vwprintf vfwprintf vswprintf _vsnwprintf sprintf_s scanf fscanf sscanf vscanf
    vfscanf vsscanf wscanf fwscanf swscanf gets fgets fgetws getc fgetc getchar getline ungetc puts fputs putc fputc
    putchar fopen freopen fdopen fclose fread fwrite fflush fseek ftell rewind feof ferror fileno perror open close read
    pread write pwrite lseek stat fstat lstat mkdir unlink readlink realpath getcwd getwd isatty syslog
"""
_SYSTEM = """
    socket bind listen accept connect recv recvfrom recvmsg send sendto htons htonl ntohs ntohl inet_addr inet_ntoa
    gethostbyname gethostbyaddr getenv _wgetenv setenv putenv getopt system popen pclose execl execlp execv execvp fork
    exit abort assert signal setjmp longjmp va_start va_arg va_end va_copy rand srand time strftime qsort abs main
"""

KEPT_NAMES = frozenset((_KEYWORDS + _TYPES_AND_CONSTANTS + _MEMORY + _STRINGS + _INPUT_AND_OUTPUT + _SYSTEM).split())


# To keep matching fast, no alternative reads past the end of its line or can fail after a long scan.
_TOKEN = re.compile(
    r"""(?P<comment>//.*|/\*.*?(?:\*/|$))
      | (?P<literal>(?:u8|[LuU])?"(?:[^"\\]|\\.)*+"? | [LuU]?'(?:[^'\\]|\\.){1,4}')
      | (?P<INT>\.?\d(?:[eEpP][+-]|[\w.])*+)
      | (?P<name>\w++)(?P<call>\s*+(?=\())?
      | (?P<operator>\.\.\.|<<=|>>=|->|\+\+|--|<<|>>|&&|\|\||::|[-+*/%&|^!=<>]=|\S)""",
    re.VERBOSE,
)

Lexeme = tuple[str, str]  # (the kind of symbol that replaces the token, or "" if it is kept; the token's text)


def lexemes(line: str) -> list[Lexeme]:
    """Split one line into tokens, dropping comments."""
    found = []
    for match in _TOKEN.finditer(unicodedata.normalize("NFC", line)):
        group, name = match.lastgroup, match["name"]
        if name in KEPT_NAMES:
            found.append(("", name))
        elif name:
            found.append(("FUN" if group == "call" else "VAR", name))
        elif group == "INT":
            found.append(("INT", match[0]))
        elif group == "literal":
            found.append(("", re.sub(r"\s", "␣", match[0])))
        elif group != "comment":
            found.append(("", match[0]))
    return found


def symbolised(gadgets: Iterable[str]) -> list[str]:
    """Return each gadget's tokens, joined by spaces. Symbols are numbered from 0 in each gadget: VAR0, FUN0, INT0."""
    return [" ".join(map(_symbols(found).__getitem__, found)) for found in _lexemes_of(gadgets)]


def as_written(gadgets: Iterable[str]) -> list[str]:
    """Like `symbolised`, with every name and number kept."""
    return [" ".join(text for _, text in found) for found in _lexemes_of(gadgets)]


def _lexemes_of(gadgets: Iterable[str]) -> Iterator[list[Lexeme]]:
    lines: dict[str, list[Lexeme]] = {}  # a cache, since most lines recur in many gadgets
    for gadget in gadgets:
        found: list[Lexeme] = []
        for line in gadget.split("\n"):
            if line not in lines:
                lines[line] = lexemes(line)
            found += lines[line]
        yield found


def _symbols(found: list[Lexeme]) -> dict[Lexeme, str]:
    """Map each distinct lexeme to its output: a numbered symbol, or its own text."""
    symbols = dict.fromkeys(found, "")
    used: Counter[str] = Counter()
    for lexeme in symbols:
        kind, text = lexeme
        if kind:
            text = f"{kind}{used[kind]}"
            used[kind] += 1
        symbols[lexeme] = text
    return symbols
