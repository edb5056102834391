// Evaluates rows of expressions. Every operand and result has a slot of 8 bytes.

#define ROW(row, In, Out, statement) {                                             \
    global const uint *from = in + 6 * (row * get_global_size(0) + i);          \
    global Out *to = (global Out *)(out + 2 * (row * get_global_size(0) + i));  \
    typedef In T;                                                               \
    T x = *(global const T *)from;                                              \
    T y = *(global const T *)(from + 2);                                        \
    T z = *(global const T *)(from + 4);                                        \
    T whole;                                                                    \
    int part;                                                                   \
    statement;                                                                  \
}

//-- rows
kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    ROWS
}
