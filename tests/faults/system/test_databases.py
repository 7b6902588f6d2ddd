"""PostgreSQL and Redis, with their real servers and drivers."""

from proofkit import Fault, Peer
from proofkit._servers import databases
from proofkit.effects import Deadlock, Reset, Silence
from tests.processes.test_databases import redis_cli
from tests.support.tools import tool


def test_postgres_fails_at_the_named_statement(cell):
    cell.aim(
        Fault(Peer("postgres", request="UPDATE stock"), Deadlock(), times=2),
        Fault(Peer("postgres", request="COMMIT"), Reset(), at="exit", caller="lost"),
        Fault(Peer("postgres", request="COMMIT"), Reset(), caller="cut"),
        Fault(Peer("postgres", request="*T"), Deadlock(), caller="kept", times="all"),
    )
    tool("pg_config")
    cell.variables = databases.start_postgres(cell.programs, cell.journal, cell.scratch, "postgres").env
    code = """
        import psycopg
        with psycopg.connect() as shop: shop.execute("create table stock (item text)")
        def stock(item, then=None):
            with psycopg.connect() as shop:
                shop.execute("insert into stock values (%s)", [item])
                try:
                    shop.execute("update stock set item = %s", [then]) if then else shop.commit()
                except psycopg.Error as error:
                    state = shop.info.transaction_status.name
                    shop.close()
                    return [type(error).__name__, state]
        def lost(): return stock("lost")
        def cut(): return stock("cut")
        def kept(): return stock("kept")
        show(lambda: stock("victim", "a"), lambda: stock("victim", "a" * 300_000), lost, cut, kept,
             lambda: psycopg.connect().execute("select * from stock").fetchall())
    """
    victim, gone = ["DeadlockDetected", "INERROR"], ["OperationalError", "UNKNOWN"]

    assert cell.in_python(code) == [victim, victim, gone, gone, None, [["lost"], ["kept"]]]


def test_redis_fails_at_the_named_command(cell):
    cell.aim(
        Fault(Peer("redis", request="INCRBY"), Reset(), at="exit"),
        Fault(Peer("redis", request="SET"), Reset()),
        Fault(Peer("redis", request="GET"), Silence()),
    )
    tool("redis-server")
    database = databases.start_redis(cell.programs, "redis")
    cell.variables = database.env
    code = """
        import redis
        def cache(**options): return redis.Redis.from_url(os.environ["REDIS_URL"], retry=None, **options)
        impatient = cache(single_connection_client=True)
        impatient.ping(), impatient.connection._sock.settimeout(0.1)
        show(lambda: cache().incr("visits"), lambda: cache().set("name", 1), lambda: impatient.get("visits"))
    """
    assert [each.partition(":")[0] for each in cell.in_python(code)] == ["ConnectionError"] * 2 + ["TimeoutError"]
    assert redis_cli(database, "keys", "*") == "visits"
