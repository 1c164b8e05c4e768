# The runtime is linked by itself into a flat image with no relocations, which `sonde` carries and copies.
runtime_script = meson.current_source_dir() / 'runtime.ld'
runtime_sources = files(
  'backtraces.c',
  'calls.c',
  'carried.c',
  'copied_stacks.c',
  'hit.c',
  'lazy_mappings.c',
  'locking.c',
  'mailbox.c',
  'mapped_files.c',
  'memory_calls.c',
  'nests.c',
  'outer_ids.c',
  'own_frames.c',
  'patched_text.c',
  'readable.c',
  'reader.c',
  'receivers.c',
  'release.c',
  'remote_call.c',
  'ring.c',
  'ring_host.c',
  'scratch.c',
  'stacks.c',
  'system_calls.c',
  'table.c',
  'tail_targets.c',
  'thread.c',
  'thread_slots.c',
  'unwinders.c',
  'users.c',
  'walker.c',
  machine / 'commit.S',
  machine / 'entry.S',
  machine / 'resume.S',
  machine / 'routines.S',
)

# The tests show that the storm kills a program under the second.
runtime_variants = { 'runtime': [] }
if get_option('tests')
  runtime_variants += { 'unguarded-runtime': ['-DINVALIDATES=false'] }
endif

runtime_objects = {}
foreach name, definitions : runtime_variants
  program = executable(name, runtime_sources, eval_sources,
    include_directories: includes,
    c_args: ['-ffreestanding', '-fPIE', '-fvisibility=hidden', '-mgeneral-regs-only', '-fcf-protection=none',
             '-fno-stack-protector', '-fno-stack-clash-protection', '-fasynchronous-unwind-tables',
             '-fno-sanitize=all', '-U_FORTIFY_SOURCE', definitions],
    link_args: ['-nostdlib', '-static-pie', '-fno-sanitize=all', '-Wl,--build-id=none', '-Wl,--eh-frame-hdr',
                cc.get_supported_link_arguments('-Wl,--no-warn-rwx-segments'), '-T', runtime_script],
    link_depends: runtime_script,
    override_options: ['optimization=2', 'b_sanitize=none', 'b_coverage=false', 'b_lto=false'])
  image = custom_target(
    input: program,
    output: name + '.bin',
    command: [find_program('objcopy'), '-O', 'binary', '-j', '.text', '-j', '.eh_frame_hdr', '-j', '.eh_frame',
              '@INPUT@', '@OUTPUT@'])
  runtime_objects += { name: custom_target(
    input: [files('image.S'), image],
    output: name + '.o',
    command: [cc.cmd_array(), '-c', '-DIMAGE="@INPUT1@"', '@INPUT0@', '-o', '@OUTPUT@']) }
endforeach

sources += runtime_objects['runtime']
