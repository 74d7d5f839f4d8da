"""Decide whether declaring a variable may have side effects, such as reading input or running a constructor.

The analysis works on words. A word is pure if it is in a list of known pure words, or if the program defines it using
only pure words. Every other word is assumed to be impure.
"""

from collections import defaultdict

from tree_sitter import Node

from baserate.engine.features.cpp.lexer import Token, TokenizedSource, word_set, words_of
from baserate.engine.features.cpp.syntax import RECORDS, declarators, nested_declarators, walk

CONTAINERS = word_set(
    """array bitset complex deque list map multimap multiset priority_queue queue set stack unordered_map unordered_set
    valarray vector"""
)
_PURE_WORDS = CONTAINERS | word_set(
    """bool char const constexpr double extern false float inline int long nullptr register short signed sizeof static
    static_cast true typedef typename unsigned using void struct class public private std __int64 __int128 __int128_t
    int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t size_t string pair tuple iterator const_iterator
    greater less numeric_limits infinity epsilon make_pair make_tuple first second size length empty begin end min max
    abs fabs sqrt pow exp log sin cos acos acosl asin atan atanl atan2 floor ceil strlen NULL M_PI INT_MAX INT_MIN
    UINT_MAX LONG_MAX LONG_MIN LLONG_MAX LLONG_MIN ULLONG_MAX DBL_MAX DBL_EPSILON INFINITY"""
)
# `[` is here because a subscript can insert into a map.
_IMPURE_OPERATORS = word_set("++ -- = += -= *= /= %= &= |= ^= <<= >>= [ ## ;")
_VARIABLES = ("declaration", "field_declaration", "parameter_declaration", "optional_parameter_declaration")


class Effects:
    """The names that a program declares, and which of them may have side effects."""

    def __init__(self, lexed: TokenizedSource, root: Node) -> None:
        self._lexed = lexed
        self._depends_on: defaultdict[str, set[str]] = defaultdict(set)
        self._impure: set[str] = set()
        self.records: set[str] = set()
        self.functions: set[str] = set()
        for macro in lexed.macros:
            # With `#define P int *`, only the first name in `P a, b;` is a pointer, so removing `a` changes `b`.
            binds_to_first_name = bool(macro.body) and macro.body[-1].text in ("*", "&", ",")
            self._define(macro.name, macro.body, macro.parameters, impure=binds_to_first_name)
        for node, _, _ in walk(root):
            self._visit(node)
        self._propagate()

    @property
    def declared(self) -> set[str]:
        """Every name that the program itself declares."""
        return set(self._depends_on)

    def may_have_effects(self, tokens: list[Token]) -> bool:
        return any(
            self._is_impure(token.text) if token.kind == "word" else token.text in _IMPURE_OPERATORS for token in tokens
        )

    def _is_impure(self, word: str) -> bool:
        return word in self._impure or (word not in self._depends_on and word not in _PURE_WORDS)

    def _define(
        self, name: str, tokens: list[Token], parameters: set[str] | None = None, *, impure: bool = False
    ) -> None:
        """Record that `name` depends on the words in `tokens`, except for a macro's `parameters`."""
        self._depends_on[name] |= words_of(tokens) - (parameters or set())
        if impure or any(token.text in _IMPURE_OPERATORS for token in tokens):
            self._impure.add(name)

    def _define_all(self, names: Node | None, type_node: Node | None = None, *, impure: bool = False) -> None:
        """Record that each name under the node `names` depends on its type."""
        if type_node and type_node.child_by_field_name("body") and not type_node.child_by_field_name("name"):
            impure = True  # an anonymous struct, class, union or enum
        if type_node and type_node.type in RECORDS:
            type_node = type_node.child_by_field_name("name")
        if names and names.type != "qualified_identifier":
            for name in words_of(self._lexed.tokens_of(names)):
                self._define(name, self._lexed.tokens_of(type_node), impure=impure)

    def _visit(self, node: Node) -> None:
        kind, field = node.type, node.child_by_field_name
        if kind in (*_VARIABLES, "type_definition", "for_range_loop", "function_definition"):
            for declarator in declarators(node):
                *outer, name = nested_declarators(declarator)
                is_callable = any(layer.type == "function_declarator" for layer in outer)
                if name.type in ("identifier", "field_identifier", "type_identifier", "structured_binding_declarator"):
                    self._define_all(name, field("type"), impure=is_callable)
                if kind == "function_definition":
                    self.functions |= words_of(self._lexed.tokens_of(name))
        elif kind in RECORDS:
            name_node = field("name")
            if name_node and name_node.type == "type_identifier":
                self._visit_record(self._lexed.text[name_node.start_byte : name_node.end_byte], node)
        elif kind in ("alias_declaration", "enumerator"):
            self._define_all(field("name"), field("type"))
        elif kind in ("namespace_definition", "labeled_statement"):
            self._define_all(field("name") or field("label"))
        elif kind.endswith("type_parameter_declaration") and node.named_child_count:
            self._define_all(node.named_child(0), impure=True)

    def _visit_record(self, name: str, node: Node) -> None:
        """Record a struct, class, union or enum.

        Plain data is pure. A base class, a constructor, an operator or an impure default value makes it impure.
        """
        self._define(name, [], impure=any(child.type == "base_class_clause" for child in node.children))
        body = node.child_by_field_name("body")
        if not body:
            return
        self.records.add(name)
        for member in body.named_children:
            if member.type == "field_declaration":
                parts = [member.child_by_field_name(part) for part in ("type", "default_value")]
                if any(part and part.child_by_field_name("body") for part in parts):
                    self._impure.add(name)
                else:
                    self._define(name, [token for part in parts for token in self._lexed.tokens_of(part)])
            names = [nested_declarators(declarator)[-1].type for declarator in declarators(member)]
            if member.type not in ("access_specifier", "enumerator") and set(names) != {"field_identifier"}:
                self._impure.add(name)

    def _propagate(self) -> None:
        """Mark every name that depends on an impure word, directly or indirectly, as impure."""
        dependents = defaultdict(list)
        for name, parts in self._depends_on.items():
            for part in parts:
                dependents[part].append(name)
        pending = [word for word in dependents if self._is_impure(word)]
        while pending:
            newly_impure = [name for name in dependents.pop(pending.pop(), ()) if name not in self._impure]
            self._impure.update(newly_impure)
            pending += newly_impure
