"""Web servers on loopback that stand in for others."""
import contextlib
import http.server
import ssl
import threading

from harness import run


def self_signed(folder, name="test"):
    """A certificate for this machine, and a server's context that shows it."""
    key, certificate = folder / f"{name}.key", folder / f"{name}.crt"
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={name}", "-addext",
        "subjectAltName=IP:127.0.0.1,DNS:localhost", "-keyout", key, "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return certificate, context


@contextlib.contextmanager
def standing_in(answer, context=None):
    """A web server that calls answer(request, body) for (status, headers, body), or None to hang up."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            if reply := answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0)))):
                self.send_response(reply[0])
                for header in {**reply[1], "Content-Length": len(reply[2])}.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply[2])

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as web:
        web.socket = context.wrap_socket(web.socket, server_side=True) if context else web.socket
        threading.Thread(target=web.serve_forever, args=[0.01]).start()
        try:
            yield f"{'https' if context else 'http'}://127.0.0.1:{web.server_port}"
        finally:
            web.shutdown()
