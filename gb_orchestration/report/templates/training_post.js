// Posts to the training API. A refusal is shown in #refusal, and gives null.
async function post(path, body = {}) {
  const refusal = document.getElementById("refusal");
  try {
    const reply = await fetch(`/v1/gb/training/${path}`, { method: "POST", body: JSON.stringify(body) });
    const answer = await reply.json();
    refusal.hidden = reply.ok;
    if (reply.ok) return answer;
    refusal.textContent = answer.error;
  } catch {
    refusal.hidden = false;
    refusal.textContent = "The server did not answer. Is gb serve still running?";
  }
  return null;
}
