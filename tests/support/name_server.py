"""A DNS server on loopback that knows only the TXT records that a test gives it."""

import socketserver
import threading
from contextlib import contextmanager
from unittest.mock import patch

import dns.message
import dns.rcode
import dns.resolver
import dns.rrset


@contextmanager
def name_server():
    """Gives a dictionary from name to records, as a zone file has them. No query goes elsewhere."""
    records = {}

    class Answerer(socketserver.BaseRequestHandler):
        def handle(self):
            wire, connection = self.request
            reply = dns.message.make_response(dns.message.from_wire(wire))
            name = reply.question[0].name
            if values := records.get(name.to_text(omit_final_dot=True)):
                reply.answer.append(dns.rrset.from_text_list(name, 60, "IN", "TXT", values))
            else:
                reply.set_rcode(dns.rcode.NXDOMAIN)
            connection.sendto(reply.to_wire(), self.client_address)

    with socketserver.UDPServer(("127.0.0.1", 0), Answerer) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        resolver = dns.resolver.Resolver(configure=False)
        resolver.port, resolver.nameservers = server.server_address[1], ["127.0.0.1"]
        try:
            with patch.object(dns.resolver, "default_resolver", resolver):
                yield records
        finally:
            server.shutdown()
