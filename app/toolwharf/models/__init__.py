"""Language models behind one small protocol. Start reading at `pool`."""
