from .job cimport Job, Operand


cdef list widen_totals(const Job* job, Operand* operands)


cdef inline bint is_half_total(const Job* job, const Operand* operand) noexcept:
    # Integers and bool have NumPy's lowest type numbers.
    return (
        operand.itemsize == 2 and operand.type_number > 10 and job.batched
        and operand.writes and not operand.reads and operand.batch_strides == NULL
    )
