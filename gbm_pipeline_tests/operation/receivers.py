"""A mail server and a webhook on loopback, each with a made-up secret in its address."""

import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from gbm_pipeline_tests.support import free_port

PASSWORD, TOKEN, RECIPIENT = "made-up-password", "made-up-token", "desk@example.com"


class Receivers:
    def __init__(self):
        self.mails, self.posts, self.status = [], [], 200

    def __enter__(self):
        self._web = ThreadingHTTPServer(("127.0.0.1", 0), _Hook)
        self._web.receivers = self
        threading.Thread(target=self._web.serve_forever, args=(0.01,), daemon=True).start()
        self._mail = Controller(
            self,
            hostname="127.0.0.1",
            port=free_port(),
            server_hostname="localhost",
            auth_require_tls=False,
            authenticator=lambda *given: AuthResult(success=given[-1].password == PASSWORD.encode(), handled=False),
        )
        self._mail.start()
        self.web_host = f"127.0.0.1:{self._web.server_port}"
        self.webhook = f"json://{self.web_host}/{TOKEN}"
        self.mailbox = f"mailto://gbm:{PASSWORD}@127.0.0.1:{self._mail.port}?from=gbm@example.com&to={RECIPIENT}"
        return self

    def __exit__(self, *_):
        self._mail.stop()
        self._web.shutdown()
        self._web.server_close()

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def take(self):
        """The messages since the last call, each as title and text. Both receivers must have the same."""
        mailed = [f"{mail['Subject']}\n{mail.get_content()}".replace("\r", "").strip() for mail in self.mails]
        assert mailed == [f"{post['title']}\n{post['message']}".replace("\r", "") for post in self.posts]
        self.mails, self.posts = [], []
        return mailed


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        receivers, body = self.server.receivers, self.rfile.read(int(self.headers["Content-Length"]))
        if receivers.status == 200:
            receivers.posts.append(json.loads(body))
        self.send_response(receivers.status)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass
