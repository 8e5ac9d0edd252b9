"""Which job starts when and where: packing, the queue, blocks and their pool."""
