"""TLS for any source. No error quotes a value, which may be a secret in the wrong place."""

import ssl

from topowatchd.config.kafka import Tls
from topowatchd.sources.source import Refused


def tls_context(written: Tls | bool | None, section: str) -> ssl.SSLContext:
    tls, keys = written if isinstance(written, Tls) else Tls(), "`ca`"
    try:
        context = ssl.create_default_context(cafile=tls.ca)
        if tls.certificate is not None:
            keys = "`certificate` and `key`"
            # An empty password keeps OpenSSL from prompting on the terminal.
            password = tls.key_password.reveal(f"{section}.tls.key_password") if tls.key_password else ""
            context.load_cert_chain(tls.certificate, tls.key, password)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "not a path"
        advice = "give paths of PEM files, and the right password"
        raise Refused(f"{section}.tls: cannot use {keys}: {advice} ({cause})") from None
    return context
