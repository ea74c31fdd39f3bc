#!/usr/bin/env python3
"""Plays server.c's clients and its backend. A worker is held by leaving its question unanswered."""
import os
import select
import socket
import subprocess
import time
import unittest

PATIENCE = 60
NEVER = 1_000_000  # milliseconds


class Server(unittest.TestCase):
    def start(self, workers: int) -> None:
        """With one worker there are no spares, so one question holds the whole pool."""
        self.backend = socket.socket(type=socket.SOCK_DGRAM)
        self.addCleanup(self.backend.close)
        self.backend.bind(("127.0.0.1", 0))
        self.backend.settimeout(PATIENCE)
        self.questions: dict[str, tuple[str, int]] = {}
        command = [os.environ["SERVER"], str(self.backend.getsockname()[1]), str(workers)]
        self.server = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE))
        self.addCleanup(self.server.kill)
        assert self.server.stdout
        self.address = ("127.0.0.1", int(self.server.stdout.readline()))

    def tearDown(self) -> None:
        self.server.terminate()
        self.assertEqual(self.server.wait(PATIENCE), 0)

    def send(self, text: str) -> socket.socket:
        client = socket.create_connection(self.address, timeout=PATIENCE)
        self.addCleanup(client.close)
        client.sendall(text.encode())
        return client

    def quote(self, names: str, start: int = NEVER, deadline: int = NEVER) -> socket.socket:
        return self.send(f"quote {start} {deadline} {names}\n")

    def answer(self, client: socket.socket) -> str:
        with client, client.makefile(encoding="utf-8") as stream:
            return stream.read()

    def take_question(self) -> str:
        name, asker = self.backend.recvfrom(256)
        self.questions[name.decode()] = asker
        return name.decode()

    def await_questions(self, *names: str) -> None:
        while not self.questions.keys() >= {*names}:
            self.take_question()

    def tell(self, **numbers: object) -> None:
        for name, number in numbers.items():
            self.await_questions(name)
            self.backend.sendto(str(number).encode(), self.questions.pop(name))

    def await_status(self, text: str) -> str:
        give_up = time.monotonic() + PATIENCE
        while text not in (status := self.answer(self.send("status\n"))):
            self.assertLess(time.monotonic(), give_up, status)
        return status

    def hold_the_worker(self) -> socket.socket:
        client = self.quote("gold slow")
        self.tell(gold=1)
        self.await_questions("slow")
        return client

    def start_draining(self) -> None:
        silent = self.send("")
        self.await_status("running")  # accepted after the silent one
        self.server.terminate()
        self.assertEqual(self.answer(silent), "")

    def test_a_quote_fans_out_and_waits_for_its_rate(self) -> None:
        self.start(4)
        client = self.quote("eur tea jam ham")
        self.await_questions("tea", "jam", "ham")  # all at once
        self.tell(tea=1, jam=20, ham=300)
        status = self.await_status("waits for 1 more")
        self.assertIn('held: promise "rate"', status)
        self.assertIn('held: dependent "answer"', status)
        self.tell(eur=2)
        self.assertEqual(self.answer(client), "642\n")

    def test_errors_are_answered(self) -> None:
        self.start(4)
        client = self.quote("eur tea")
        self.tell(eur="unknown", tea=1)
        self.assertEqual(self.answer(client), "error\n")
        client = self.quote("eur tea stuck")
        self.await_questions("stuck")
        self.tell(eur=2, tea="unknown")
        self.assertEqual(self.answer(client), "error\n")
        client = self.quote("eur" + " item" * 9)
        self.tell(eur=2)
        self.assertEqual(self.answer(client), "error\n")
        for line in ("\n", "hello\n", "quote \n", "quote 1 1\n", "quote 1 soon eur\n"):
            self.assertEqual(self.answer(self.send(line)), "refused\n")
        self.assertEqual(self.answer(self.send("x" * 256)), "")

    def test_a_deadline_reaches_the_fan_out_and_the_promise(self) -> None:
        self.start(4)
        deadline = 20
        while True:  # until one strikes while both fetches are blocked
            items = {f"tea{deadline}", f"jam{deadline}"}
            answer = self.answer(self.quote("eur " + " ".join(items), deadline=deadline))
            self.assertIn(answer, ("timed out\n", "busy\n"))
            while select.select([self.backend], [], [], 0)[0]:
                self.take_question()
            if self.questions.keys() >= items:
                break
            deadline *= 2
        self.assertEqual(answer, "timed out\n")

    def test_a_health_check_overtakes_the_backlog(self) -> None:
        self.start(1)
        clients = [self.hold_the_worker()]
        for number in range(20):
            clients.append(self.quote(f"eur item{number}"))
            self.tell(eur=1)
        health = self.send("health\n")
        self.await_status(" 21 queued")
        self.tell(slow=7)
        served = 0  # the backlog may be due a turn first
        while health not in select.select([health, self.backend], [], [], PATIENCE)[0]:
            self.tell(**{self.take_question(): 7})
            served += 1
        self.assertEqual(self.answer(health), "ok\n")
        self.assertLess(served, 10)
        self.tell(**{f"item{number}": 7 for number in range(served, 20)})
        self.assertEqual([self.answer(client) for client in clients], ["7\n"] * 21)

    def test_a_stale_request_is_shed_while_no_worker_is_free(self) -> None:
        self.start(1)
        held = self.hold_the_worker()
        stale = self.quote("eur tea", start=1)
        self.tell(eur=1)
        self.await_status(" 1 queued, 1 scheduled")  # its answer; and that of the held one
        self.tell(slow=7)
        self.assertEqual([self.answer(held), self.answer(stale)], ["7\n", "busy\n"])
        self.assertEqual(select.select([self.backend], [], [], 0)[0], [])

    def test_a_drain_lets_every_step_finish(self) -> None:
        self.start(1)
        held = self.hold_the_worker()
        queued = self.quote("eur tea jam")
        self.await_questions("eur")
        self.start_draining()
        self.tell(slow=7, tea=1, jam=20, eur=2)
        self.assertEqual([self.answer(held), self.answer(queued)], ["7\n", "42\n"])
        self.server.wait(PATIENCE)

    def test_a_second_signal_abandons_the_requests(self) -> None:
        self.start(1)
        clients = [self.hold_the_worker(), self.quote("eur tea")]
        self.await_questions("eur")
        self.start_draining()
        self.server.terminate()
        self.assertEqual([self.answer(client) for client in clients], ["", ""])
        self.server.wait(PATIENCE)


if __name__ == "__main__":
    unittest.main()
