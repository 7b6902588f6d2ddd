import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._secrets import Redactor

STATEMENTS = [
    "env:\n  - name: DB_PASSWORD\n    value: VALUE\n",
    'env:\r\n  - value: "VALUE"\r\n    name: DB_PASSWORD\r\n',
    "- key: API_TOKEN\n  scope: RUN_TIME\n  value: 'VALUE'\n",
    "env: [{name: DB_PASSWORD, value: VALUE}]",
    "inputs:\n  npm-token:\n    description: To publish with\n    default: VALUE\n",
    'env {\n  name  = "DB_PASSWORD"\n  value = "VALUE"\n}',
    'variable "db_password" {\n  type    = string\n  default = "VALUE"\n}',
    '{"ParameterKey": "DBPassword",\n "ParameterValue": "VALUE"}',
    "<name>fs.secret.key</name>\n  <value>VALUE</value>",
    'url: "${DB_PASSWORD:-VALUE}"',
    "ENV DB_PASSWORD VALUE",
    'CLIENT_SECRET = (\n    "VALUE"\n)',
    'CLIENT_SECRET = (\n    "k2j4h5g6f7"\n    "VALUE"\n)',
    'CLIENT_SECRET = \\\n    "VALUE"',
    'db_password: str = Field(default="VALUE")',
    'db_password: str | None = Field(\n    description="Of the main database",\n    default="VALUE",\n)',
    'parser.add_argument("--token", default="VALUE")',
    'parser.add_argument(\n    "--token",\n    help="Who you are"\n    " to us",\n    default="VALUE",\n)',
    'found = os.getenv("API_TOKEN", default="VALUE")',
    'found = os.environ.get("API_TOKEN") or "VALUE"',
    "const clientSecret =\n  'VALUE';",
    'connect(process.env.DB_PASSWORD ?? "VALUE");',
    'const it = process.env.API_KEY\n  || "VALUE";',
    'const apiToken string = "VALUE"',
    'const API_TOKEN: &str = "VALUE";',
    '"password": {"type": "string", "default": "VALUE"}',
    '<entry key="db.password">VALUE</entry>',
    "args:\n  - --token\n  - VALUE",
    'TOKEN = """\nVALUE\n"""',
    'get(url, auth=("admin", "VALUE"))',
    'HTTPBasicAuth(user, "VALUE")',
    "ALTER USER app IDENTIFIED BY 'VALUE';",
    "requirepass VALUE",
]
ARGUMENTS = [
    'program.option("-t, --token <value>", "Who you are", "VALUE");',
    'source.setPassword("VALUE");',
    'db_password: SecretStr = Field("VALUE", alias="db")',
    'const jwtSecret = Buffer.from("VALUE", "hex");',
    '#define WIFI_PASSWORD "VALUE"',
    "password:\n  VALUE",
    "app:\n  credentials:\n  - VALUE",
    "secrets:\n  mail: none\n  stripe: VALUE",
    'API_TOKENS = {\n    "prod": "VALUE",\n}',
]
RANDOM = st.binary(min_size=12, max_size=30).map(lambda each: f"a1b2c{each.hex()}")


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_password_that_a_person_chose_is_hidden_where_it_stands_as_the_value(statement):
    assert "Summer2024" not in Redactor().text(statement.replace("VALUE", "Summer2024!"))


@given(
    st.sampled_from([*STATEMENTS, *ARGUMENTS]), RANDOM, st.sampled_from(["", "x = 'y'\n", "# Don't\n", "a = 1\n" * 300])
)
def test_a_random_value_is_hidden_anywhere_in_a_statement_that_names_a_credential(statement, value, around):
    assert value not in Redactor().text(f"{around}{statement.replace('VALUE', value)}\n{around}")


@pytest.mark.parametrize(
    "text",
    [
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n- name: RELEASE\n  value: ID\n",
        "- name: RELEASE\n  value: ID\n- name: DB_PASSWORD\n",
        '{"token": null, "order": "ID"}',
        'connect(password=password, database="ID")',
        'token = fetch(client_id="ID")',
        'token = read()\nrelease = "ID"',
        "no token: none was sent for order 'ID'",
        "KeyError: 'password'\n'ID'",
        'if token == "+": pass',
        'password = form.get("password", "")',
        'token = os.environ.get("API_TOKEN") or os.environ["CI_TOKEN"]',
        'parser.add_argument("--token", help="Who you are", metavar="T0KEN")',
        'password = getpass("Your password: ")',
        "secrets:\n  - db_password\n  - id: ID\nrelease: ID",
        "token:\n  order: ID",
        'token = {"order": "ID"}',
    ],
)
def test_what_only_stands_near_such_a_name_stays(text):
    text = text.replace("ID", "9f86d081884c7d659a2feaa0")
    assert Redactor().text(text) == text
