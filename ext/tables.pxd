cdef inline list addresses_of(list tables, Py_ssize_t n_rows, Py_ssize_t n_nodes):
    """Where each float32 table starts, once its shape is checked. The caller keeps them alive."""
    cdef const float[:, ::1] table
    addresses = []
    for table in tables:
        if table.shape[0] != n_rows or table.shape[1] != n_nodes:
            raise ValueError("every member must have the rows and the grid of the prior")
        addresses.append(<size_t> &table[0, 0])
    return addresses
