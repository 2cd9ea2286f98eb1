# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Runs a schedule on known sizes. It only tells whether it failed: `sizes.py` says why."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t

from .abi cimport Value
from .system cimport multiply_overflows

from . import formulas

cdef extern from *:
    bint add_overflows "__builtin_add_overflow"(int64_t, int64_t, int64_t*) noexcept
    bint subtract_overflows "__builtin_sub_overflow"(int64_t, int64_t, int64_t*) noexcept


cdef enum:
    ADD, SUBTRACT, MULTIPLY, DIVIDE, FLOOR_DIVIDE, MODULO, POWER, MINIMUM, MAXIMUM
    LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, EQUAL, NOT_EQUAL
    NEGATE, ABSOLUTE, NOT, AND, OR, CHOOSE
    INTEGER, REAL, INTEGER_SLOT, REAL_SLOT

cdef tuple SYMBOLS = (
    "+", "-", "*", "/", "//", "%", "**", "min", "max",
    "<", "<=", ">", ">=", "==", "!=",
    "neg", "abs", "not", "and", "or", "if",
)

cdef enum:
    SIZE, LET, SPARE, REQUIRE

cdef dict ACTIONS = {
    "solve": SIZE, "size": SIZE, "let": LET, "spare": SPARE, "match": REQUIRE, "require": REQUIRE
}
cdef uint64_t MAX_SIZE = formulas.MAX_SIZE


cdef struct Number:
    bint is_real
    Value value


@cython.final
cdef class Program:
    def __cinit__(self, list steps, dict slots, dict attributes, absent):
        self.steps = <Step*>resized(NULL, len(steps) * sizeof(Step))
        self.step_count = len(steps)
        for index, step in enumerate(steps):
            self.steps[index].action = ACTIONS[step.action]
            self.steps[index].slot = slots.get(step.name, 0)
            self.steps[index].root = self.add(step.formula.tree, slots, attributes, absent)

    def __dealloc__(self):
        PyMem_Free(self.nodes)
        PyMem_Free(self.steps)

    cdef int add(self, tree, dict slots, dict attributes, absent) except -1:
        """Appends a tree's nodes, and returns the position of its root."""
        cdef Node node
        if isinstance(tree, str):
            is_real = tree in attributes and attributes[tree].kind == "float"
            node.code = REAL_SLOT if is_real else INTEGER_SLOT
            node.operands[0] = slots[tree]
        elif isinstance(tree, float):
            node.code = REAL
            node.constant.real = tree
        elif isinstance(tree, int):
            node.code = INTEGER
            node.constant.integer = tree
        elif tree[0] == "is":
            _, name, choice = tree
            if choice is None or name in absent:
                test = choice is None and name in absent
            else:
                test = ("==", name, attributes[name].choices.index(choice))
            return self.add(test, slots, attributes, absent)
        else:
            node.code = SYMBOLS.index(tree[0])
            for index, operand in enumerate(tree[1:]):
                node.operands[index] = self.add(operand, slots, attributes, absent)
        self.nodes = <Node*>resized(self.nodes, (self.node_count + 1) * sizeof(Node))
        self.nodes[self.node_count] = node
        self.node_count += 1
        return self.node_count - 1

    cdef int run(self, Value* values) except -1:
        cdef Number number
        cdef const Step* step
        cdef bint valid
        cdef int index
        for index in range(self.step_count):
            step = &self.steps[index]
            valid = evaluate(self.nodes, step.root, values, &number) and not number.is_real
            if step.action == REQUIRE:
                if not (valid and number.value.integer):
                    return 0
            elif valid and (step.action == LET or <uint64_t>number.value.integer <= MAX_SIZE):
                values[step.slot] = number.value
            elif step.action != SPARE:
                return 0
        return 1


cdef void* resized(void* memory, size_t size) except NULL:
    memory = PyMem_Realloc(memory, size)
    if memory == NULL:
        raise MemoryError
    return memory


cdef int evaluate(const Node* nodes, int root, const Value* values, Number* result) except -1:
    cdef const Node* node = &nodes[root]
    cdef int code = node.code
    cdef Number right
    if code >= INTEGER:
        result.is_real = code == REAL or code == REAL_SLOT
        result.value = values[node.operands[0]] if code >= INTEGER_SLOT else node.constant
        return 1
    if not evaluate(nodes, node.operands[0], values, result):
        return 0
    if code == CHOOSE:
        return evaluate(nodes, node.operands[1 if result.value.integer else 2], values, result)
    if code == AND or code == OR:
        if (result.value.integer != 0) == (code == OR):
            return 1
        return evaluate(nodes, node.operands[1], values, result)
    if code >= NEGATE:
        return apply_unary(code, result)
    if not evaluate(nodes, node.operands[1], values, &right):
        return 0
    if result.is_real or right.is_real or code == DIVIDE:
        return apply_real(code, as_real(result), as_real(&right), result)
    return apply_integer(code, result.value.integer, right.value.integer, result)


cdef inline double as_real(const Number* number) noexcept:
    return number.value.real if number.is_real else <double>number.value.integer


cdef inline bint apply_unary(int code, Number* number) noexcept:
    if code == NOT:
        number.value.integer = not number.value.integer
    elif number.is_real:
        number.value.real = -number.value.real if code == NEGATE else fabs(number.value.real)
    elif code == NEGATE or number.value.integer < 0:
        return not subtract_overflows(0, number.value.integer, &number.value.integer)
    return True


ctypedef fused Scalar:
    int64_t
    double


cdef inline bint compare(int code, Scalar left, Scalar right) noexcept:
    if code == LESS:
        return left < right
    if code == LESS_EQUAL:
        return left <= right
    if code == GREATER:
        return left > right
    if code == GREATER_EQUAL:
        return left >= right
    return (left == right) == (code == EQUAL)


cdef inline int apply_integer(int code, int64_t left, int64_t right, Number* result) except -1:
    cdef int64_t* target = &result.value.integer
    if code >= LESS:
        target[0] = compare(code, left, right)
    elif code == ADD:
        return not add_overflows(left, right, target)
    elif code == SUBTRACT:
        return not subtract_overflows(left, right, target)
    elif code == MULTIPLY:
        return not multiply_overflows(left, right, target)
    elif code == MINIMUM or code == MAXIMUM:
        target[0] = min(left, right) if code == MINIMUM else max(left, right)
    elif code == POWER or left < 0 or right <= 0:
        return apply_in_python(code, left, right, result)
    else:
        target[0] = left // right if code == FLOOR_DIVIDE else left % right
    return 1


cdef inline int apply_real(int code, double left, double right, Number* result) except -1:
    result.is_real = code < LESS
    if code >= LESS:
        result.value.integer = compare(code, left, right)
    elif code == ADD or code == SUBTRACT:
        result.value.real = left + right if code == ADD else left - right
    elif code == MULTIPLY:
        result.value.real = left * right
    elif code == DIVIDE and right != 0:
        result.value.real = left / right
    elif code == MINIMUM or code == MAXIMUM:
        result.value.real = right if (right < left if code == MINIMUM else right > left) else left
    else:
        return apply_in_python(code, left, right, result)
    return 1


cdef int apply_in_python(int code, left, right, Number* result) except -1:
    """For the rare operations, where C's rules differ from Python's."""
    try:
        number = formulas.apply(SYMBOLS[code], left, right)
    except formulas.FormulaError:
        return 0
    result.is_real = isinstance(number, float)
    if result.is_real:
        result.value.real = number
    else:
        result.value.integer = number
    return 1
