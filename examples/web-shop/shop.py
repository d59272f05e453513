"""A shop whose carts are in Redis, and whose orders are in MariaDB."""

import os
import secrets

import pymysql
import redis
from flask import Flask, abort, render_template_string, request, session

PRICES = {"mug": 1200, "pen": 250}
LOGIN = {"user": os.environ["DB_USER"], "password": os.environ["DB_PASSWORD"], "database": os.environ["DB_NAME"]}
PAGE = """<!doctype html><title>Shop</title><h1>{{ heading }}</h1>
<ul>{% for item, count in cart.items() %}<li>{{ count }} x {{ item }}</li>{% endfor %}</ul>
{% if cart %}
<form method="post" action="/checkout"><button>Pay {{ "%.2f" % (cents / 100) }}</button></form>
{% endif %}"""

app = Flask(__name__)
app.secret_key = secrets.token_hex()
carts = redis.Redis("cache", decode_responses=True)


def customer() -> str:
    return session.get("customer") or abort(401)


def cart() -> dict[str, int]:
    return {item: int(count) for item, count in carts.hgetall(f"cart:{customer()}").items()}


def total() -> int:
    return sum(PRICES[item] * count for item, count in cart().items())


@app.post("/api/login")
def login() -> dict[str, str]:
    session["customer"] = request.json["name"]
    return {"customer": customer()}


@app.post("/api/cart")
def add() -> dict[str, int]:
    carts.hincrby(f"cart:{customer()}", request.json["item"], request.json["count"])
    return cart()


@app.get("/")
def show() -> str:
    return render_template_string(PAGE, heading=f"The cart of {customer()}", cart=cart(), cents=total())


@app.post("/checkout")
def checkout() -> str:
    with pymysql.connect(host="db", autocommit=True, **LOGIN) as db, db.cursor() as cursor:
        cursor.execute("INSERT INTO orders (customer, cents) VALUES (%s, %s)", (customer(), total()))
    carts.delete(f"cart:{customer()}")
    return render_template_string(PAGE, heading=f"Thank you for order {cursor.lastrowid}", cart={})
