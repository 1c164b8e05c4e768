libraries += cc.find_library('Zydis')
sources += files(
  'abi.c',
  'dataflow.c',
  'decoder.c',
  'frames.c',
  'idioms.c',
  'opcode_search.c',
  'operand.c',
  'operand_att.c',
  'semantics.c',
  'stub.c',
  'stub_assembler.c',
  'stub_calls.c',
  'stub_ops.c',
  'stub_reads.c',
  'thread.c',
  'trampoline.c',
)
