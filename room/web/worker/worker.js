// The service worker of one Room. It shows pushes and opens what they are about.
// It caches nothing and sees no request, so a page is never out of date.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

// Its scope is the address of the Room's subscription, /api/rooms/ID/push.
const subscriptionURL = worker.registration.scope;
const roomId = decodeURIComponent(subscriptionURL.split("/").at(-2) ?? "");

/** @param {{title: string, project?: string, task?: string, sequence?: number}} message as in room/server/state/news.go */
function show({ title, project, task, sequence }) {
  const href = `/room?${new URLSearchParams(task ? { id: roomId, task } : { id: roomId, view: "chat" })}`;
  const card = sequence ? `e${sequence}` : "";
  return worker.registration.showNotification(title, { body: project, tag: href + card, data: { href, card } });
}

/** @param {{href: string, card: string}} target */
async function open({ href, card }) {
  const windows = await worker.clients.matchAll({ type: "window", includeUncontrolled: true });
  const page = windows.find(({ url }) => new URL(url).searchParams.get("id") === roomId);
  if (!page) return worker.clients.openWindow(card ? `${href}&card=${card}` : href);
  page.postMessage({ href, card }, []);
  return page.focus();
}

/** @param {PushSubscriptionChangeEvent} change */
async function resubscribe({ oldSubscription, newSubscription }) {
  const subscription = newSubscription ?? (await worker.registration.pushManager.subscribe(oldSubscription?.options));
  await fetch(subscriptionURL, { method: "PUT", body: JSON.stringify(subscription) });
}

worker.addEventListener("install", () => worker.skipWaiting());
// Every push shows, even beside an open page: Safari ends a subscription whose pushes do not.
worker.addEventListener("push", (event) => event.waitUntil(show(event.data?.json())));
worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(open(event.notification.data));
});
worker.addEventListener("pushsubscriptionchange", (event) => event.waitUntil(resubscribe(event)));
