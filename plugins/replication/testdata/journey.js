// The JavaScript client's part in journey_test.go. It does what journey/main.go does.

export async function journey(connect, url) {
  let changes = 0;
  const join = async (options) => {
    let onClose;
    const end = new Promise((resolve) => (onClose = ({ code, reason }) => resolve(`${code} ${reason}`)));
    const client = await connect({
      url, onClose, ...options,
      onUpdate({ full, changed }) {
        changes += changed.length;
        if (full) client.send("Move", {});
      },
    });
    return { client, end };
  };

  const { client, end } = await join();
  const kicked = await end;
  const lines = [`${client.entities.size} entities, ${changes} changes`, kicked];

  const first = await join(), heir = await join({ token: first.client.token });
  lines.push(await first.end);
  heir.client.send("Move", { Y: 1 });
  return [...lines, await heir.end].join("\n");
}
