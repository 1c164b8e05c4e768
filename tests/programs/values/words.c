/* Passes each of its arguments to a function. */
__attribute__((noipa)) void take(const char *text)
{
	(void)text;
}

int main(int count, char **words)
{
	for (int i = 1; i < count; i++)
		take(words[i]);
}
