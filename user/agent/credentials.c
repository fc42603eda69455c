#include "agent/credentials.h"

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <string.h>
#include <time.h>

#include "agent/files.h"

/* `content` says what the file is for, such as "the certificates". */
static int open_file(const char *path, const char *content, FILE **file, struct ktally_error *err)
{
	*file = files_open(path);
	if (!*file && errno == EINVAL)
		return error_set(err, -EINVAL, "cannot read %s in %s: it is not a regular file",
				 content, path);
	return *file ? 0 : error_errno(err, "cannot read %s in %s", content, path);
}

int secret_read_file(const char *path, struct secret *secret, struct ktally_error *err)
{
	const char *fault = NULL;
	FILE *file;
	size_t size;
	int ret = open_file(path, "the credentials", &file, err);

	if (ret)
		return ret;
	size = fread(secret->buffer, 1, MAX_SECRET - 1, file);
	ret = ferror(file) ? error_errno(err, "cannot read the credentials in %s", path) : 0;
	fclose(file);
	if (ret)
		return ret;
	secret->buffer[size] = '\0';
	if (strlen(secret->buffer) != size)
		fault = "is not plain text";
	else if (size == MAX_SECRET - 1)
		fault = "is too long";
	secret->text = files_trim(secret->buffer);
	if (!fault && !*secret->text)
		fault = "is empty";
	else if (!fault && strpbrk(secret->text, "\r\n"))
		fault = "has several lines";
	if (!fault)
		return 0;
	return error_set(err, -EINVAL,
			 "%s %s; it must hold one line of UTF-8, of less than %d bytes", path,
			 fault, MAX_SECRET - 1);
}

int secret_read(const struct push_config *config, struct secret *secret, struct ktally_error *err)
{
	bool basic = *config->basic_auth_file;
	const char *path = basic ? config->basic_auth_file : config->bearer_token_file;
	int ret;

	secret->text = NULL;
	if (!*path)
		return 0;
	ret = secret_read_file(path, secret, err);
	if (!ret && basic && !strchr(secret->text, ':'))
		return error_set(err, -EINVAL, "%s must hold USER:PASSWORD", path);
	return ret;
}

static int check_secret(const struct push_config *config, struct ktally_error *err)
{
	struct secret secret;
	int ret = secret_read(config, &secret, err);

	explicit_bzero(&secret, sizeof(secret));
	return ret;
}

/* GnuTLS does not say why it cannot read a file, and it would block on a FIFO. So look first. */
static int load_file(const char *path, const char *content, gnutls_datum_t *data,
		     struct ktally_error *err)
{
	FILE *file;
	int ret = open_file(path, content, &file, err);

	if (ret)
		return ret;
	fclose(file);
	if (gnutls_load_file(path, data))
		return error_set(err, -EIO, "cannot read %s in %s", content, path);
	return 0;
}

/* What the TLS files hold. They are parsed by the same library as in libcurl. */
struct tls_files {
	gnutls_x509_crt_t *chain;
	unsigned int chain_length;
	gnutls_x509_privkey_t key;
};

static void tls_files_free(struct tls_files *files)
{
	for (unsigned int i = 0; i < files->chain_length; i++)
		gnutls_x509_crt_deinit(files->chain[i]);
	gnutls_free(files->chain);
	gnutls_x509_privkey_deinit(files->key);
}

static int read_certificates(const char *path, struct tls_files *files, struct ktally_error *err)
{
	gnutls_datum_t data;
	int ret = load_file(path, "the certificates", &data, err);

	if (ret)
		return ret;
	ret = gnutls_x509_crt_list_import2(&files->chain, &files->chain_length, &data,
					   GNUTLS_X509_FMT_PEM, 0);
	gnutls_free(data.data);
	if (ret >= 0 && files->chain_length)
		return 0;
	files->chain_length = 0;
	return error_set(err, -EINVAL, "%s must hold certificates in PEM format: %s", path,
			 gnutls_strerror(ret));
}

int credentials_check_authorities(const char *path, struct ktally_error *err)
{
	struct tls_files files = { 0 };
	int ret = *path ? read_certificates(path, &files, err) : 0;

	tls_files_free(&files);
	return ret;
}

static int check_certificate(const char *path, struct tls_files *files, struct ktally_error *err)
{
	int ret = *path ? read_certificates(path, files, err) : 0;

	if (ret || !*path)
		return ret;
	if (gnutls_x509_crt_get_expiration_time(*files->chain) < time(NULL))
		return error_set(err, -EKEYEXPIRED, "the certificate in %s has expired; renew it",
				 path);
	return 0;
}

static bool key_fits(gnutls_x509_privkey_t key, gnutls_x509_crt_t certificate)
{
	u8 own[64], wanted[64];
	size_t own_size = sizeof(own), wanted_size = sizeof(wanted);

	return !gnutls_x509_privkey_get_key_id(key, 0, own, &own_size) &&
	       !gnutls_x509_crt_get_key_id(certificate, 0, wanted, &wanted_size) &&
	       own_size == wanted_size && memcmp(own, wanted, own_size) == 0;
}

/* Without push_key_file, libcurl looks for the key in the certificate's file. */
static int check_key(const struct push_config *config, struct tls_files *files,
		     struct ktally_error *err)
{
	const char *path = *config->key_file ? config->key_file : config->cert_file;
	gnutls_datum_t data;
	int ret;

	if (!*config->key_file && !files->chain_length)
		return 0;
	ret = load_file(path, "the key", &data, err);
	if (ret)
		return ret;
	ret = gnutls_x509_privkey_init(&files->key)
		      ?: gnutls_x509_privkey_import2(files->key, &data, GNUTLS_X509_FMT_PEM, NULL,
						     0);
	explicit_bzero(data.data, data.size);
	gnutls_free(data.data);
	if (ret == GNUTLS_E_DECRYPTION_FAILED)
		return error_set(err, -EINVAL,
				 "the key in %s needs a passphrase; store it without one", path);
	if (ret && !*config->key_file)
		return error_set(err, -EINVAL, "not set, and %s holds no private key", path);
	if (ret)
		return error_set(err, -EINVAL, "%s must hold a private key in PEM format", path);
	if (files->chain_length && !key_fits(files->key, *files->chain))
		return error_set(err, -EINVAL,
				 "the key in %s does not belong to the first certificate in %s",
				 path, config->cert_file);
	return 0;
}

static bool check_files(const struct push_config *config, const char *prefix,
			const struct ktally_log *log,
			void (*report)(const struct ktally_error *fault))
{
	enum {
		SECRET,
		AUTHORITIES,
		CERTIFICATE,
		KEY,
		COUNT
	};
	const char *const keys[COUNT] = {
		[SECRET] = *config->basic_auth_file ? "basic_auth_file" : "bearer_token_file",
		[AUTHORITIES] = "ca_file",
		[CERTIFICATE] = "cert_file",
		[KEY] = "key_file",
	};
	struct ktally_error faults[COUNT] = { 0 };
	struct tls_files client = { 0 };
	bool good = true;

	check_secret(config, &faults[SECRET]);
	credentials_check_authorities(config->ca_file, &faults[AUTHORITIES]);
	check_certificate(config->cert_file, &client, &faults[CERTIFICATE]);
	check_key(config, &client, &faults[KEY]);
	tls_files_free(&client);
	if (*config->key_file && !*config->cert_file)
		log_warn(log, "%s_key_file has no effect without %s_cert_file", prefix, prefix);
	for (size_t i = 0; i < COUNT; i++) {
		if (!faults[i].code)
			continue;
		error_prefix(&faults[i], "%s_%s", prefix, keys[i]);
		report(&faults[i]);
		good = false;
	}
	return good;
}

bool credentials_check(const struct agent_config *config, const struct ktally_log *log,
		       void (*report)(const struct ktally_error *fault))
{
	bool good = check_files(&config->push, exporter_name(EXPORTER_PUSH), log, report);

	return check_files(&config->otlp, exporter_name(EXPORTER_OTLP), log, report) && good;
}
