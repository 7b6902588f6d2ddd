// Telling proofkit what is typed into a password field, before the app can log it.

const passwordFields = new WeakSet(); // which stay so when a button reveals them

function noteTyping(event) {
  const [field] = event.composedPath();
  if (!(field instanceof HTMLInputElement)) return;
  if (field.type === "password" || /-password\b/.test(field.autocomplete)) passwordFields.add(field);
  if (!passwordFields.has(field) || !field.value || event.type === "focusin") return;
  const isWhole = event.type === "change" || event.data?.length > 1;
  // On the way to "Password1!" comes "Password", which as a secret would hide the field's own label.
  if (!isWhole && textOf().toLowerCase().includes(field.value.toLowerCase())) return;
  tell("password", { name: field.name || field.id || "password", text: field.value.toWellFormed(), isWhole });
}

for (const type of ["focusin", "input", "change"]) addEventListener(type, noteTyping, { capture: true, passive: true });
