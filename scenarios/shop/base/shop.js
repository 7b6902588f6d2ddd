const [list, message] = document.querySelectorAll("#items, #message");

function say(text, kind = "") {
  Object.assign(message, { textContent: text, className: kind });
}

async function loadItems() {
  const answer = await fetch("/items");
  list.replaceChildren(...(await answer.json()).map(row));
}

function row({ name, price }) {
  const item = document.createElement("li");
  item.innerHTML = "<span></span><span></span><button>Order</button>";
  item.children[0].textContent = name;
  item.children[1].textContent = `€${price}`;
  item.children[2].addEventListener("click", () => placeOrder(name));
  return item;
}

async function placeOrder(item) {
  try {
    const answer = await fetch("/orders", { method: "POST", body: JSON.stringify({ item }) });
    if (!answer.ok) throw new Error(answer.statusText);
    say("Your order has been placed.");
  } catch {
    say("Sorry, we could not confirm your order.", "error");
  }
}

loadItems();
