#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

bool file_read_all(int descriptor, struct buffer *content)
{
	for (;;) {
		const size_t chunk = 16384;
		ssize_t got = read(descriptor, buffer_reserve(content, chunk), chunk);
		if (got == 0)
			return true;
		if (got > 0)
			content->size += (size_t)got;
		else if (errno != EINTR)
			return false;
	}
}

struct error *file_read(const char *path, struct buffer *content)
{
	scoped_close int descriptor = open(path, O_RDONLY | O_CLOEXEC);
	if (descriptor < 0)
		return error_system("cannot open %s", path);
	return file_read_all(descriptor, content) ? NULL : error_system("cannot read %s", path);
}

char *file_first_line(const char *path)
{
	scoped(buffer_deinit) struct buffer content = { 0 };
	if (error_drop(file_read(path, &content)))
		return NULL;
	const char *text = buffer_text(&content);
	return xstrndup(text, strcspn(text, "\n"));
}

bool file_write_all(int descriptor, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(descriptor, (const uint8_t *)bytes + done, size - done);
		if (written >= 0)
			done += (size_t)written;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

static struct error *bare_system_error(void)
{
	int number = errno;
	struct error *error = error_new(ERROR_SYSTEM, "%s", strerror(number));
	error->number = number;
	return error;
}

static bool is_open_as(int descriptor, const struct stat *file)
{
	struct stat other;
	return !fstat(descriptor, &other) && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static bool is_this_user(uid_t user)
{
	const char *before_sudo = geteuid() ? NULL : getenv("SUDO_UID");
	scoped_free char *spelt = xformat("%u", user);
	return user == geteuid() || (before_sudo && !strcmp(before_sudo, spelt));
}

static struct error *check_owner(const struct stat *status)
{
	if (is_this_user(status->st_uid))
		return NULL;
	return error_new(ERROR_DENIED, "it belongs to user %u, who could read what is recorded",
			 status->st_uid);
}

static struct error *make_private(int descriptor, const struct stat *status)
{
	if (is_open_as(STDOUT_FILENO, status) || is_open_as(STDERR_FILENO, status))
		return NULL;
	TRY(check_owner(status));
	if ((status->st_mode & (S_IRWXG | S_IRWXO)) && fchmod(descriptor, status->st_mode & S_IRWXU))
		return error_system("it cannot be made private");
	return NULL;
}

struct error *file_open_private(const char *path, bool truncates, int *descriptor)
{
	const int flags = O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC;
	scoped_close int file = open(path, flags | O_EXCL, PRIVATE_FILE_MODE);
	bool exists = file < 0 && errno == EEXIST;
	if (exists)
		file = open(path, flags, PRIVATE_FILE_MODE);
	struct stat status;
	if (file < 0 || fstat(file, &status))
		return bare_system_error();
	if (exists && S_ISREG(status.st_mode)) {
		TRY(make_private(file, &status));
		if (truncates && ftruncate(file, 0))
			return bare_system_error();
	}
	*descriptor = take_descriptor(&file);
	return NULL;
}

/* With no content, it goes through every step but the last. */
static struct error *replace(const char *path, const struct buffer *content)
{
	struct stat old;
	bool exists = !lstat(path, &old) && S_ISREG(old.st_mode);
	if (exists)
		TRY(check_owner(&old));
	scoped_free char *draft = xformat("%s.XXXXXX", path);
	scoped_close int file = mkostemp(draft, O_CLOEXEC);
	if (file < 0)
		return bare_system_error();
	bool is_done =
		(!exists ||
		 (!fchown(file, old.st_uid, old.st_gid) && !fchmod(file, old.st_mode & ACCESSPERMS))) &&
		(!content || (file_write_all(file, content->bytes, content->size) && !rename(draft, path)));
	struct error *error = is_done ? NULL : bare_system_error();
	if (error || !content)
		unlink(draft);
	return error;
}

struct error *file_replace(const char *path, const struct buffer *content)
{
	return replace(path, content);
}

struct error *file_check_replaceable(const char *path)
{
	return replace(path, NULL);
}

struct error *file_make_folders(const char *path)
{
	for (size_t length = 1; length <= strlen(path); length++) {
		if (path[length] && path[length] != '/')
			continue;
		scoped_free char *folder = xstrndup(path, length);
		if (mkdir(folder, PRIVATE_FOLDER_MODE) && errno != EEXIST)
			return error_system("cannot create %s", folder);
	}
	return NULL;
}

const char *path_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

char *path_folder(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? xstrndup(path, (size_t)(slash - path)) : xstrdup(".");
}

char *path_of_traces(void)
{
	const char *home = getenv("SONDE_HOME");
	if (!home || !*home)
		home = getenv("HOME");
	if (!home || !*home) {
		const struct passwd *user = getpwuid(geteuid());
		home = user ? user->pw_dir : ".";
	}
	return xformat("%s/sonde-traces", home);
}

char *path_absolute(const char *path)
{
	scoped_free char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
	while (here && path[0] == '.' && (path[1] == '/' || !path[1]))
		path += 1 + strspn(path + 1, "/");
	char *whole = here ? xformat("%s/%s", here[1] ? here : "", path) : xstrdup(path);
	for (size_t length = strlen(whole); length > 1 && whole[length - 1] == '/'; length--)
		whole[length - 1] = '\0';
	return whole;
}

char *path_find_program(const char *name)
{
	if (strchr(name, '/'))
		return xstrdup(name);
	scoped_free char *folders = xstrdup(getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin");
	char *rest = folders;
	for (const char *folder; (folder = strsep(&rest, ":"));) {
		scoped_free char *path = xformat("%s/%s", *folder ? folder : ".", name);
		struct stat file;
		if (!access(path, X_OK) && !stat(path, &file) && S_ISREG(file.st_mode))
			return take(path);
	}
	return NULL;
}
