"""The names that symbolising leaves alone: the languages' own, and those of the C, POSIX and Windows libraries."""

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
