ARG PYTHON_IMAGE
FROM ${PYTHON_IMAGE}
RUN pip install --quiet flask pymysql redis
COPY shop.py .
CMD ["flask", "--app", "shop", "run", "--host", "0.0.0.0", "--port", "8000"]
