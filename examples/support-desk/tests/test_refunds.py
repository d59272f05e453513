import unittest

from refunds import refund_cents


class RefundTest(unittest.TestCase):
    def test_each_day_refunds_a_tenth(self):
        self.assertEqual(refund_cents(2000, days_late=3), 600)

    def test_a_refund_never_exceeds_the_price(self):
        self.assertEqual(refund_cents(2000, days_late=40), 2000)
