"""Whether making a variable may do more than make it: read input, open a file, run a constructor.

Judged word by word. A word is inert if it is known to be, or if the program defines it from inert words alone.
"""

from collections import defaultdict

from tree_sitter import Node

from baserate.engine.features.cpp.lexer import Token, TokenizedSource, word_set, words_of
from baserate.engine.features.cpp.syntax import RECORDS, declarators, descend, layers

CONTAINERS = word_set(
    """array bitset complex deque list map multimap multiset priority_queue queue set stack unordered_map unordered_set
    valarray vector"""
)
_INERT = CONTAINERS | word_set(
    """bool char const constexpr double extern false float inline int long nullptr register short signed sizeof static
    static_cast true typedef typename unsigned using void struct class public private std __int64 __int128 __int128_t
    int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t size_t string pair tuple iterator const_iterator
    greater less numeric_limits infinity epsilon make_pair make_tuple first second size length empty begin end min max
    abs fabs sqrt pow exp log sin cos acos acosl asin atan atanl atan2 floor ceil strlen NULL M_PI INT_MAX INT_MIN
    UINT_MAX LONG_MAX LONG_MIN LLONG_MAX LLONG_MIN ULLONG_MAX DBL_MAX DBL_EPSILON INFINITY"""
)
# A subscript inserts into a map.
_ACTING_SIGNS = word_set("++ -- = += -= *= /= %= &= |= ^= <<= >>= [ ## ;")
_VARIABLES = ("declaration", "field_declaration", "parameter_declaration", "optional_parameter_declaration")


class Effects:
    def __init__(self, lexed: TokenizedSource, root: Node) -> None:
        self._lexed = lexed
        self._made_of: defaultdict[str, set[str]] = defaultdict(set)
        self._acting: set[str] = set()
        self.records: set[str] = set()
        self.functions: set[str] = set()
        for macro in lexed.macros:
            # `#define P int *` binds to the first name of a declaration only.
            is_open = bool(macro.body) and macro.body[-1].text in ("*", "&", ",")
            self._define(macro.subject, macro.body, macro.parameters, acts=is_open)
        for node, _, _ in descend(root):
            self._note(node)
        self._spread()

    @property
    def declared(self) -> set[str]:
        """Every name that the program itself introduces."""
        return set(self._made_of)

    def may_act(self, tokens: list[Token]) -> bool:
        return any(
            self._is_acting(token.text) if token.kind == "word" else token.text in _ACTING_SIGNS for token in tokens
        )

    def _is_acting(self, word: str) -> bool:
        return word in self._acting or (word not in self._made_of and word not in _INERT)

    def _define(self, name: str, tokens: list[Token], own: set[str] | None = None, *, acts: bool = False) -> None:
        self._made_of[name] |= words_of(tokens) - (own or set())
        if acts or any(token.text in _ACTING_SIGNS for token in tokens):
            self._acting.add(name)

    def _define_all(self, names: Node | None, made_of: Node | None = None, *, acts: bool = False) -> None:
        acts = acts or bool(made_of and made_of.child_by_field_name("body") and not made_of.child_by_field_name("name"))
        if made_of and made_of.type in RECORDS:
            made_of = made_of.child_by_field_name("name")
        for name in words_of(self._lexed.under(names)) if names and names.type != "qualified_identifier" else ():
            self._define(name, self._lexed.under(made_of), acts=acts)

    def _note(self, node: Node) -> None:
        kind, field = node.type, node.child_by_field_name
        if kind in (*_VARIABLES, "type_definition", "for_range_loop", "function_definition"):
            for declarator in declarators(node):
                *outer, name = layers(declarator)
                is_callable = any(layer.type == "function_declarator" for layer in outer)
                if name.type in ("identifier", "field_identifier", "type_identifier", "structured_binding_declarator"):
                    self._define_all(name, field("type"), acts=is_callable)
                if kind == "function_definition":
                    self.functions |= words_of(self._lexed.under(name))
        elif kind in RECORDS and (name_node := field("name")) and name_node.type == "type_identifier":
            self._note_record(self._lexed.text[name_node.start_byte : name_node.end_byte], node)
        elif kind in ("alias_declaration", "enumerator"):
            self._define_all(field("name"), field("type"))
        elif kind in ("namespace_definition", "labeled_statement"):
            self._define_all(field("name") or field("label"))
        elif kind.endswith("type_parameter_declaration") and node.named_child_count:
            self._define_all(node.named_child(0), acts=True)

    def _note_record(self, name: str, node: Node) -> None:
        """Plain data is inert; a base, a constructor, an operator or a default that acts is not."""
        self._define(name, [], acts=any(child.type == "base_class_clause" for child in node.children))
        if not (body := node.child_by_field_name("body")):
            return
        self.records.add(name)
        for member in body.named_children:
            if member.type == "field_declaration":
                made_of = [member.child_by_field_name(part) for part in ("type", "default_value")]
                if any(part and part.child_by_field_name("body") for part in made_of):
                    self._acting.add(name)
                else:
                    self._define(name, [token for part in made_of for token in self._lexed.under(part)])
            names = [layers(declarator)[-1].type for declarator in declarators(member)]
            if member.type not in ("access_specifier", "enumerator") and set(names) != {"field_identifier"}:
                self._acting.add(name)

    def _spread(self) -> None:
        users = defaultdict(list)
        for name, parts in self._made_of.items():
            for part in parts:
                users[part].append(name)
        pending = [word for word in users if self._is_acting(word)]
        while pending:
            fresh = [name for name in users.pop(pending.pop(), ()) if name not in self._acting]
            self._acting.update(fresh)
            pending += fresh
