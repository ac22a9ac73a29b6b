"""Passes a local socket's connections on, unencrypted as they are."""

import contextlib
import socket
import threading


@contextlib.contextmanager
def relay(path, target, loses_reply=lambda: False):
    """Gives all that the clients send. A connection ends in place of any reply for which `loses_reply` is true."""
    sent = bytearray()
    listener = socket.create_server(path, family=socket.AF_UNIX)

    def pump(source, sink, record, is_lost):
        with contextlib.suppress(OSError), source:
            while (data := source.recv(1 << 16)) and not is_lost():
                record.extend(data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def serve():
        with contextlib.suppress(OSError):
            while True:
                client, server = listener.accept()[0], socket.socket(socket.AF_UNIX)
                server.connect(target)
                for ends in ((client, server, sent, lambda: False), (server, client, bytearray(), loses_reply)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    with listener:
        yield sent
        listener.shutdown(socket.SHUT_RDWR)
