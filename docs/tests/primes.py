#!/usr/bin/env python3
"""primes.py STEP COMMAND...: checks all that the tutorial has promised by that step.

Run it in the folder that holds primes.yml. The server listens on a loopback port of the kernel's
choice. Nothing is timed: a journal that nobody reads is the gate that holds requests in flight.
"""
import contextlib
import fcntl
import os
import signal
import socket
import subprocess
import sys
import time

STEP, COMMAND = int(sys.argv[1]), sys.argv[2:]
FULL, LATE = 'error: the lane is full', 'error: timed out'
HOUR = 3_600_000
ENDLESS = 10**15
HUNG = 300  # seconds


class Server:
    def __init__(self, journal):
        self.process = subprocess.Popen([*COMMAND, '0'], stdout=journal, stderr=subprocess.PIPE,
                                        text=True)
        self.port = int(self.wait_for('listening on port').split()[-1])

    def wait_for(self, words):
        for line in self.process.stderr:
            if line.startswith(words):
                return line
            sys.stderr.write(line)
        raise AssertionError(f'the server ended without saying "{words}"')

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        said = self.process.communicate()[1]
        sys.stderr.write(said)
        assert 'Sanitizer' not in said

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.wait_for('stopping')

    def expect_clean_end(self):
        said = self.process.stderr.read()
        assert self.process.wait(HUNG) == 0 and not said, said


class Client:
    def __init__(self, server, unlike=None):
        while True:
            self.socket = socket.socket(type=socket.SOCK_DGRAM)
            self.socket.connect(('127.0.0.1', server.port))
            self.strand = self.socket.getsockname()[1] % 256
            if not unlike or self.strand != unlike.strand:
                break
        self.socket.settimeout(HUNG)
        self.unanswered = 0

    def read(self):
        return self.socket.recv(2048).decode().removesuffix('\n')

    def ask(self, text):
        self.socket.send(f'{text}\n'.encode())
        return self.read()

    def offer(self, text, count):
        """Returns the replies that came before the server had read them all.

        It then sends a word, which the loop answers itself. So no socket ever overflows."""
        for line in [text] * count + ['nonsense']:
            self.socket.send(f'{line}\n'.encode())
        replies = []
        while 'nonsense' not in (reply := self.read()) and 'expected a number' not in reply:
            replies.append(reply)
        self.unanswered += count - len(replies)
        return replies

    def offer_until(self, text, wanted, most):
        replies = []
        while not wanted <= set(replies):
            assert len(replies) + self.unanswered < most, f'{wanted} never came'
            replies += self.offer(text, 16)
        return replies

    def collect(self):
        count, self.unanswered = self.unanswered, 0
        return [self.read() for _ in range(count)]


@contextlib.contextmanager
def stalled_server():
    """A server whose journal is a full pipe, and a function that makes room in that."""
    reader, writer = os.pipe()
    size = fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)
    os.write(writer, bytes(size))
    with Server(writer) as server, open(reader, 'rb') as journal:
        os.close(writer)
        yield server, journal, lambda: journal.read(size)


def it_answers():
    with Server(subprocess.DEVNULL) as server:
        client = Client(server)
        assert client.ask(f'0 {HOUR}') == '0 primes below 0'
        assert client.ask(f'10000 {HOUR}') == '1229 primes below 10000'


def its_loop_goes_on_during_a_count():
    with Server(subprocess.DEVNULL) as server:
        assert Client(server).offer(f'{ENDLESS} {HOUR}', 1) == []


def it_refuses_and_times_out_under_overload_and_then_recovers():
    with Server(subprocess.DEVNULL) as server:
        client = Client(server)
        replies = client.offer_until(f'{ENDLESS} 300', {FULL}, 100_000) + client.collect()
        assert set(replies) == {FULL, LATE}, set(replies)
        assert client.ask(f'100 {HOUR}') == '25 primes below 100'


def a_flood_leaves_room_for_another_client():
    with Server(subprocess.DEVNULL) as server:
        flooder = Client(server)
        flooder.offer_until(f'{ENDLESS} {HOUR}', {FULL}, 1000)
        other = Client(server, unlike=flooder)
        assert other.ask(f'{ENDLESS} 1') == LATE


def a_failing_journal_fails_the_request():
    with open('/dev/full', 'wb') as full, Server(full) as server:
        assert Client(server).ask(f'100 {HOUR}') == 'error: cannot write the journal'


def fill(server):
    """Returns a client, many of whose requests are now held up by the journal."""
    client = Client(server)
    assert set(client.offer_until(f'100 {HOUR}', {FULL}, 1000)) == {FULL}
    for _ in range(50):
        assert set(client.offer(f'100 {HOUR}', 16)) <= {FULL}
    return client


def a_stalled_journal_refuses_new_requests_and_loses_none():
    with stalled_server() as (server, _, release):
        client = fill(server)
        release()
        replies = client.collect()
        # At most the two lanes' capacities and their threads.
        assert 16 <= replies.count('25 primes below 100') <= 16 + 1 + 64 + os.cpu_count()
        assert set(replies) <= {'25 primes below 100', FULL}, set(replies)


def its_console_names_the_running_request():
    with Server(subprocess.DEVNULL) as server:
        assert 'compute' in Client(server).ask('lane compute')
        assert 'permission' in Client(server).ask('reload')
        client = Client(server)
        client.offer(f'{ENDLESS} {HOUR}', 1)
        give_up = time.monotonic() + HUNG
        while not any('large' in line and str(ENDLESS) in line
                      for line in client.offer('tasks', 1)):
            assert time.monotonic() < give_up


def shutdown_answers_all_that_was_accepted():
    with stalled_server() as (server, journal, release):
        client = fill(server)
        server.stop()
        release()
        replies = client.collect()
        server.expect_clean_end()
        answered = replies.count('25 primes below 100')
        assert answered >= 16 and set(replies) <= {'25 primes below 100', FULL}, set(replies)
        assert journal.read() == b'100 25\n' * answered


def shutdown_under_overload_answers_everybody():
    with Server(subprocess.DEVNULL) as server:
        client = Client(server)
        client.offer_until(f'{ENDLESS} 500', {FULL}, 100_000)
        server.stop()
        assert set(client.collect()) <= {FULL, LATE}
        server.expect_clean_end()


for first_step, check in [
    (1, it_answers),
    (1, its_loop_goes_on_during_a_count),
    (2, it_refuses_and_times_out_under_overload_and_then_recovers),
    (3, a_flood_leaves_room_for_another_client),
    (4, a_failing_journal_fails_the_request),
    (4, a_stalled_journal_refuses_new_requests_and_loses_none),
    (5, its_console_names_the_running_request),
    (6, shutdown_answers_all_that_was_accepted),
    (6, shutdown_under_overload_answers_everybody),
]:
    if STEP >= first_step:
        print(check.__name__.replace('_', ' '), flush=True)
        check()
