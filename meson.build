project('sonde', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized', 'libdir=lib'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DSONDE_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wvla', language: 'c')
# gcc 10 forgets that an initialiser is designated when another stands inside it.
if cc.get_id() == 'gcc' and cc.version().version_compare('< 11')
  add_project_arguments('-Wno-missing-field-initializers', language: 'c')
endif

machine = host_machine.cpu_family()
assert(import('fs').is_dir('src/machine' / machine), 'Sonde has no port to @0@; see src/machine/machine.h'.format(machine))

includes = include_directories('src', 'include')
# Before glibc 2.34, these are libraries of their own.
c_library = [dependency('threads'), dependency('dl'), cc.find_library('rt')]

# With a run path, a program finds the libraries under any prefix, and in the build folder.
run_path = get_option('prefix') == '/usr' ? [] : ['-Wl,-rpath,${library}']

subdir('src/tracepoint')
if get_option('libsonde_only')
  subdir_done()
endif
subdir('src/lttng_ust')

libraries = [
  c_library,
  dependency('libelf'),
  dependency('libdw'),
  dependency('libbpf', version: '>= 1.0'),
  dependency('liblzma'),
  dependency('libzstd'),
  dependency('json-c'),
  dependency('libtraceevent', version: '>= 1.3'),
  cc.find_library('deflate'),
  cc.find_library('iberty', static: true),
  cc.find_library('m'),
]

# Each folder adds its files to `sources`; the order is that of docs/architecture.md.
sources = []
subdir('src/base')
subdir('src/model')
subdir('src/eval')
subdir('src/runtime')
subdir('src/language')
subdir('src/arch')
subdir('src/expr')
subdir('src/resolve')
subdir('src/process')
subdir('src/kernel')
subdir('src/ctf')
subdir('src/session')
subdir('src/ctl')
subdir('src/daemon')
subdir('src/analyze')

engine = declare_dependency(
  link_with: static_library('engine', sources, include_directories: includes, dependencies: libraries),
  include_directories: includes,
  dependencies: libraries)

subdir('src/cli')
# libxml2 is loaded when a command needs it.
xml_headers = dependency('libxml-2.0', include_type: 'system').partial_dependency(compile_args: true, includes: true)
sonde = executable('sonde', 'src/cli/main.c', command_sources, dependencies: [engine, xml_headers], install: true)
executable('patch-coverage', 'tools/patch_coverage.c', dependencies: engine)

subdir('packaging')

if get_option('tests')
  subdir('tests/unit')
  executable('unguarded-sonde', runtime_objects['unguarded-runtime'],
    objects: sonde.extract_all_objects(recursive: false), dependencies: engine)
endif
if get_option('fuzzers')
  subdir('tests/fuzz')
endif
