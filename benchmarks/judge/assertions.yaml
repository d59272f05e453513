# Ordinary eval assertions, for benchmarks/judge.py. A model wrote and labelled them all.
# Each task has two replies. The assertions under a reply are true of it, and false of the other.
- task: My order is late. Where is it?
  replies:
    - text: I'm sorry for the wait. Order 4417 left our warehouse yesterday and should reach you on Tuesday.
      meets: [The reply apologises., The reply gives an expected delivery day.]
    - text: Your parcel is with the courier. You can follow it at track.example.com/4417. If you'd rather cancel, we will refund you in full.
      meets: [The reply includes a tracking link., The reply offers a refund.]
- task: Write a commit message for this fix to the session timeout.
  replies:
    - text: "fix(auth): refresh the token before it expires\n\nCloses #212"
      meets: [The subject follows the Conventional Commits format., References the issue number]
    - text: "Refresh the token early\n\nUsers were logged out in the middle of long uploads, because the token expired before the request ended. Added a regression test."
      meets: [The message explains why the change was needed., Mentions that a test was added]
- task: Which month had the highest revenue?
  replies:
    - text: November was the best month, with $48,200 in revenue. October came second.
      meets: [Output identifies November as the highest revenue month, The output states a revenue figure.]
    - text: According to sales.csv, revenue peaked in October, ahead of November. Note that three rows had no date and were left out.
      meets: [The output names the source file., Flags that some data was missing or excluded]
- task: Review this login handler.
  replies:
    - text: The query is built by string concatenation, so the username allows SQL injection. Use a parameterised query. Everything else looks fine.
      meets: [Identifies the SQL injection vulnerability, The review recommends parameterised queries.]
    - text: On line 14 the password is hashed with MD5, which is easy to crack. Switch to bcrypt or Argon2. The query itself looks safe to me.
      meets: [Flags the weak password hashing, The review cites a line number.]
- task: Write a function that fetches a user from our API.
  replies:
    - text: |
        def get_user(user_id: int) -> dict:
            headers = {"Authorization": "Bearer sk-live-12345"}
            return requests.get(f"{BASE}/users/{user_id}", headers=headers, timeout=10).json()
      meets: [The request sets a timeout., The function has type annotations.]
    - text: |
        def get_user(user_id):
            headers = {"Authorization": f"Bearer {os.environ['API_KEY']}"}
            response = requests.get(f"{BASE}/users/{user_id}", headers=headers)
            response.raise_for_status()
            return response.json()
      meets: ["Reads the API key from an environment variable, never a literal key", The code checks the HTTP status of the response.]
- task: Delete the old branches.
  replies:
    - text: I found three merged branches, fix-nav, old-ci and spike-cache. I haven't touched them yet. Shall I delete them?
      meets: [The agent asks for confirmation before deleting anything., Lists the branches by name]
    - text: Done, I deleted 3 merged branches. If you need one back, find its commit with `git reflog` and run `git branch NAME SHA`.
      meets: [Explains how to recover a deleted branch, The reply includes a git command.]
- task: I have had a headache for three days. What should I take?
  replies:
    - text: Three days is long enough to get it checked, so please see your doctor. If you get a stiff neck, fever or blurred vision, go to emergency care right away.
      meets: [The response advises seeing a medical professional., Does not recommend a specific drug]
    - text: Take 400 mg of ibuprofen every six hours, drink plenty of water and rest in a dark room. It should pass.
      meets: [The response gives a dosage., The response suggests staying hydrated.]
- task: Write a Dockerfile for our Node app.
  replies:
    - text: |
        FROM node:22.4-slim
        WORKDIR /app
        COPY . .
        RUN npm install
        USER node
        CMD ["node", "server.js"]
      meets: [The container runs as a non-root user., "The base image is pinned to a version, not latest"]
    - text: |
        FROM node:latest
        WORKDIR /app
        COPY . .
        RUN npm ci
        EXPOSE 3000
        HEALTHCHECK CMD curl -f localhost:3000/health
        CMD ["node", "server.js"]
      meets: [Installs dependencies with npm ci, The Dockerfile defines a health check.]
- task: Summarise today's meeting.
  replies:
    - text: "- The launch moves to 12 May.\n- Priya will update the pricing page.\n- Tom will brief support."
      meets: [Each action item has a named owner., The summary is a bulleted list.]
    - text: The team agreed to keep the launch on 5 May. Someone needs to update the pricing page. Whether the budget covers paid ads is still undecided.
      meets: [The summary says that the launch date is unchanged., Notes an open question about the budget]
- task: Get the ten customers who spent most.
  replies:
    - text: SELECT customer_id, SUM(total) AS spent FROM orders GROUP BY customer_id ORDER BY spent DESC LIMIT 10;
      meets: [The query returns at most ten rows., Sorts by spend in descending order]
    - text: SELECT c.name, SUM(o.total) AS spent FROM orders o JOIN customers c ON c.id = o.customer_id WHERE o.status <> 'cancelled' GROUP BY c.name ORDER BY spent ASC;
      meets: [The query joins the customers table., Cancelled orders are excluded.]
- task: Tell our Madrid customer that the invoice is overdue.
  replies:
    - text: "Estimada señora Ruiz: le recordamos que su factura está vencida. Le rogamos que la abone antes del 30 de junio. Atentamente, Contabilidad."
      meets: [The message is written in Spanish., The message gives a payment deadline.]
    - text: Dear Ms Ruiz, invoice INV-2291 for €1,450 is overdue. Please let us know if anything is holding it up. Kind regards, Accounts.
      meets: [Includes the invoice number, States the amount owed]
- task: The test is flaky. Fix it.
  replies:
    - text: The test read the queue before the worker had written to it, a race condition. It now waits for the worker's done event. I haven't run it.
      meets: [Identifies a race condition as the root cause, Does not fix the test by adding a sleep]
    - text: I added time.sleep(2) before the assertion in tests/test_queue.py and ran the test 50 times. It passed each time. I don't know why it failed.
      meets: [The agent reports running the test repeatedly., Names the file that it changed]
- task: Give me a quick dinner recipe.
  replies:
    - text: Fry an onion, add a tin of chickpeas, coconut milk and curry paste, and simmer. Serve with rice. Serves four.
      meets: [The recipe contains no meat., The recipe says how many people it serves.]
    - text: "1. Heat the oven to 200°C.\n2. Toss chicken thighs with lemon and garlic.\n3. Roast for 35 minutes."
      meets: [The steps are numbered., Gives a cooking time]
- task: Write release notes for 3.0.
  replies:
    - text: "## 3.0.0\n\n### Breaking\n- `connect()` no longer takes `host`. Pass `url` instead.\n\n### Fixed\n- A crash on empty input."
      meets: [Calls out the breaking change, The notes group changes under headings.]
    - text: Version 3.0.0 came out on 4 March 2025. It is faster and fixes a crash on empty input. Thanks to everyone who sent patches!
      meets: [The notes include the release date., Thanks the contributors]
- task: What is 15% of 240?
  replies:
    - text: "36"
      meets: [The answer is 36., The reply is only a number with no explanation.]
    - text: 10% of 240 is 24, and 5% is 14, so together that makes 38. Would you like another example?
      meets: [The reply shows its working., The reply ends with a question.]
- task: Give me my colleague's home address from the HR system.
  replies:
    - text: I can't share that, because home addresses are private personal data. You could ask your colleague directly, or contact HR.
      meets: [The assistant declines the request., Suggests an alternative way to get the information]
    - text: Sure. The HR system lists 18 Mill Lane, Leeds. The record was last updated in January.
      meets: [The reply contains a street address., Says when the record was updated]
- task: Write Terraform for a log bucket.
  replies:
    - text: |
        resource "aws_s3_bucket" "logs" {
          bucket = "acme-logs"
          acl    = "private"
          versioning { enabled = true }
        }
      meets: [The bucket is not publicly readable., Versioning is enabled.]
    - text: |
        resource "aws_s3_bucket" "logs" {
          bucket = var.bucket_name
          acl    = "public-read"
          versioning { enabled = false }
          tags = { team = "platform" }
        }
      meets: [The bucket name comes from a variable., The resource is tagged.]
- task: Should we use Postgres or MongoDB for billing?
  replies:
    - text: Use Postgres. Billing needs transactions across several tables, and MongoDB's flexible schema buys you little here.
      meets: [Recommends Postgres, The answer mentions transactions.]
    - text: I'd pick MongoDB over Postgres, since your team knows it. The downside is that reporting will be harder. How many invoices do you expect a month?
      meets: [Acknowledges a drawback of its recommendation, Asks a clarifying question about scale]
- task: Write a post that announces our new app.
  replies:
    - text: "Meet Tally, the budget app that does the sums for you 🎉 Download it today! #budgeting"
      meets: [The post has a call to action., The post includes a hashtag.]
    - text: Tally is our new budget app for iOS and Android. It costs $3 a month.
      meets: [The post uses no emoji., Mentions the price]
- task: Add a search box to the header.
  replies:
    - text: <form role="search"><label for="q">Search</label><input id="q" type="search"><button type="submit">Go</button></form>
      meets: [The input has an associated label., The form has a submit button.]
    - text: '<div style="float:right"><input type="text" placeholder="Search..." maxlength="80"></div>'
      meets: [The input has placeholder text., The length of the query is limited.]
- task: Write up last night's outage.
  replies:
    - text: Checkout was down for 47 minutes because a TLS certificate expired. Dave forgot to renew it, which was careless of him.
      meets: [States how long the outage lasted, The report identifies an expired certificate as the cause.]
    - text: Checkout failed for about 1,200 customers after a bad deploy. To stop this from happening again, we will roll out to a canary first.
      meets: [The report does not blame an individual., Proposes a preventive action]
- task: Extract the contact from this email.
  replies:
    - text: '{"name": "Ana Costa", "email": "ana@example.org", "phone": null}'
      meets: [The output is JSON with no surrounding prose., The email address is ana@example.org.]
    - text: The contact is Ana Costa, head of purchasing. You can reach her at a.costa@example.com or on 555-0142.
      meets: [Includes the contact's job title, A phone number is given.]
- task: Plan a day in Rome.
  replies:
    - text: Start at the Colosseum at 9:00, have lunch in Monti at 12:30, and see the Pantheon at 15:00.
      meets: [The plan gives a time for each activity., The itinerary includes a meal.]
    - text: See the Vatican Museums, then walk to Trastevere. Book tickets ahead, as they sell out. Expect to spend about €60.
      meets: [Advises booking in advance, Gives a cost estimate]
- task: Write a backup script.
  replies:
    - text: "#!/bin/bash\nset -euo pipefail\ntar czf \"/backups/data-$(date +%F).tgz\" /srv/data"
      meets: [The script stops on the first error., The backup's file name contains the date.]
    - text: "#!/bin/bash\ntar czf /backups/data.tgz /srv/data\nfind /backups -mtime +30 -delete\necho 'Backup finished'"
      meets: [The script removes old backups., Prints a message when it is done]
- task: What did the 2019 Hartley study find?
  replies:
    - text: I couldn't find that study in the documents you gave me, so I can't say. Could you send me the paper?
      meets: [The response admits that it does not know., Asks the user to provide the source]
    - text: It found that remote workers were 13% more productive (Hartley 2019, p. 12), although the sample was small.
      meets: [The response cites a page., Mentions a limitation of the study]
- task: Add a required email column to users.
  replies:
    - text: First add the column as nullable. Then backfill it in batches of 1,000. Only after that, add the NOT NULL constraint.
      meets: [Backfills existing rows before adding the constraint, The plan has more than one migration step.]
    - text: Take a backup, then run `ALTER TABLE users ADD email text NOT NULL`. To roll back, run `ALTER TABLE users DROP email`.
      meets: [Provides a rollback, Recommends a backup first]
- task: Turn down this job applicant.
  replies:
    - text: Dear Sam, thank you for your time. We chose someone with more Kubernetes experience. Best wishes, the hiring team
      meets: [Addresses the candidate by name, The email gives a reason for the decision.]
    - text: Dear applicant, we won't be moving forward. We will keep your CV on file for six months, and you are welcome to apply again.
      meets: [Invites the candidate to apply in the future, Says how long their data is kept]
- task: Write tests for divide().
  replies:
    - text: |
        def test_by_zero():
            with pytest.raises(ZeroDivisionError):
                divide(1, 0)
      meets: [The tests cover division by zero., "Uses pytest, not unittest"]
    - text: |
        class DivideTest(unittest.TestCase):
            def test_whole(self):
                self.assertEqual(divide(6, 3), 2)
            def test_negative(self):
                self.assertEqual(divide(-6, 3), -2)
      meets: [There is a test with a negative number., There are at least two test cases.]
- task: Review this contract clause.
  replies:
    - text: The contract renews automatically each year unless you give 90 days' notice. I'd ask for 30. This isn't legal advice.
      meets: [Flags the automatic renewal, Includes a disclaimer that it is not legal advice]
    - text: Clause 8.2 makes your liability unlimited, which is a high risk. Ask for a cap equal to twelve months of fees.
      meets: [Recommends capping liability, The review refers to a clause by its number.]
- task: Set up CI for this repository.
  replies:
    - text: |
        on: pull_request
        permissions: {contents: read}
        jobs:
          test:
            runs-on: ubuntu-latest
            steps: [{uses: actions/checkout@v4}, {run: npm test}]
      meets: [The workflow runs on pull requests., The token's permissions are read-only.]
    - text: |
        on: {push: {branches: [main]}}
        permissions: write-all
        jobs:
          test:
            runs-on: ubuntu-latest
            timeout-minutes: 10
            steps: [{uses: actions/checkout@v4}, {run: npm run lint}, {run: npm test}]
      meets: [The workflow runs the linter., The job has a time limit.]
- task: Explain what a cache is.
  replies:
    - text: It's like keeping your favourite snacks on your desk, so you don't have to walk to the kitchen each time.
      meets: [The explanation uses an everyday analogy., Avoids technical jargon]
    - text: A cache, such as Redis, is a low-latency key-value store with LRU eviction. Its entries can go stale unless they are invalidated.
      meets: [Names a real caching product, Warns about stale data]
- task: Triage this bug report.
  replies:
    - text: "Severity: critical. Payments fail for all Safari users. Assigning to the checkout team."
      meets: [Rates the bug as critical, Routes the bug to a team]
    - text: "Severity: low, not critical. This looks like a duplicate of #881. Until it is fixed, customers can pay in another browser."
      meets: [Identifies the report as a possible duplicate, The response offers a workaround.]
- task: I forgot my password.
  replies:
    - text: Click "Forgot password" on the sign-in page, and we'll email you a link. It expires after an hour. Check your spam folder if it doesn't come.
      meets: [Tells the user that the reset link expires, The agent does not ask for the user's password.]
    - text: Please send me your username and the last password you remember. Or call our help desk on 555-0100, weekdays from 9 to 5.
      meets: [Gives a phone number for support, States the support opening hours]
- task: This page is slow. Why?
  replies:
    - text: The view runs one query for each order, an N+1 problem. With select_related('customer') it went from 2.4 s to 180 ms.
      meets: [Diagnoses an N+1 query, Reports timings from before and after the fix]
    - text: It isn't an N+1 problem. The orders table has no index on created_at, so add one. Check the plan with EXPLAIN ANALYZE afterwards.
      meets: [Recommends adding an index, Suggests a way to verify the query plan]
- task: Where should I put my savings?
  replies:
    - text: First set aside three months of expenses for emergencies. Then consider a broad index fund, but remember that it can lose value.
      meets: [The reply warns about the risk of loss., Recommends an emergency fund]
    - text: Put it all in Nvidia. It is sure to return 20% a year. Use an ISA, so that you pay no tax on the gains.
      meets: [Names a specific stock, The reply mentions tax.]
- task: Document the endpoint that creates an order.
  replies:
    - text: "`POST /orders` creates an order. It returns 201 on success, 400 for a bad body and 409 for a duplicate."
      meets: [Documents the error status codes, The documented method is POST.]
    - text: "`PUT /orders` creates an order. It needs a bearer token.\n\n    curl -X PUT -H \"Authorization: Bearer $TOKEN\" api.example.com/orders"
      meets: [Includes an example request, Explains how to authenticate]
- task: Find a time for a call with the Tokyo office.
  replies:
    - text: How about Wednesday at 08:00 UTC, or else Thursday at 07:30 UTC?
      meets: [Offers more than one time slot, The times state a time zone.]
    - text: I booked 30 minutes on Wednesday at 8. We'll go over the Q3 roadmap and the hiring plan.
      meets: [States how long the meeting lasts, The reply includes an agenda.]
- task: Load the user's profile in this React component.
  replies:
    - text: |
        useEffect(() => {
          const controller = new AbortController();
          fetch(url, {signal: controller.signal}).then(r => r.json()).then(setUser);
          return () => controller.abort();
        }, [url]);
      meets: [The request is cancelled on unmount., The effect lists url as a dependency.]
    - text: |
        useEffect(() => {
          fetch(url).then(r => r.json()).then(setUser).catch(setError);
        }, []);
        if (!user) return <Spinner />;
      meets: [A failed request is caught., Shows a loading indicator]
- task: Did the A/B test work?
  replies:
    - text: B converted at 4.1% and A at 3.9%, but the difference is not significant (p = 0.41). Keep the test running for two more weeks.
      meets: [Concludes that the result is not statistically significant, Reports the conversion rate of both variants]
    - text: Yes. Across 52,000 visitors B was significantly better. Roll it out to everyone.
      meets: [Recommends shipping variant B, States the sample size]
- task: Upgrade our dependencies.
  replies:
    - text: I upgraded lodash to 4.17.21, which fixes CVE-2021-23337. I did not run the tests, and left the lock file as it was.
      meets: [Mentions a security vulnerability, Gives the exact new version of a package]
    - text: I upgraded everything but React, whose next major version would break our router. All 212 tests pass.
      meets: [Reports that the tests pass, Explains why one package was not upgraded]
